# Formatters and static checks.

find_files = $(sort $(shell find $(wildcard src test bench demo) -name '$1'))
C_FILES = $(call find_files,*.[ch])
SHELL_FILES = $(shell grep -rlE '^.(!.*\b(ba)?sh| shellcheck shell=.*)$$' $(wildcard .ci scripts bench test))
PYTHON_SOURCES = $(filter-out test/%,$(call find_files,*.py))

# Distributions lack ruff or have old versions, so by default these two come from conda-forge.
python_tool = prefix=$$(scripts/conda-env ruff=0.16 mypy=1.20) && $$prefix/bin/$1
RUFF ?= $(call python_tool,ruff)
MYPY ?= $(call python_tool,mypy)

LINTS = lint-format lint-shell lint-python lint-types lint-compile lint-sql lint-tidy
.PHONY: format lint $(LINTS)

format:
	@clang-format -i $(C_FILES)
	@$(RUFF) check --quiet --select I --fix
	@$(RUFF) format --quiet

lint:
	@scripts/setup lint
	@$(MAKE) -s -k $(PARALLEL) $(LINTS)

lint-format:
	clang-format --dry-run --Werror $(C_FILES)
	$(RUFF) format --quiet --diff

lint-shell:
	shellcheck $(SHELL_FILES)

lint-python:
	$(RUFF) check --quiet

lint-types:
	$(MYPY) --python-executable=$(PYTHON3) $(PYTHON_SOURCES)

lint-compile:
	WERROR=1 scripts/install-private

lint-sql: lint-compile
	WERROR=1 scripts/dev once psql -Xq -f scripts/check-plpgsql.sql

# A file that passed is checked again only when it, a header or the settings change.
TIDY_SOURCES := $(filter %.c,$(C_FILES))
lint-tidy: $(TIDY_SOURCES:%=$(BUILD)/tidy/%.ok)

# The analyzer's budget for a function is a tenth of its default, which keeps a full run short.
TIDY_FLAGS = -std=gnu11 -Isrc -Itest/unit $(DEFINES) $(patsubst -I/%,-isystem /%,$(CPPFLAGS)) \
    -U_FORTIFY_SOURCE -fno-caret-diagnostics -Xclang -analyzer-config -Xclang max-nodes=22500

$(BUILD)/tidy/%.ok: % $(filter %.h,$(C_FILES)) .clang-tidy make/lint.mk
	clang-tidy --quiet $< -- $(TIDY_FLAGS) $(call file_cflags,$<)
	@mkdir -p $(@D) && touch $@
