# The test suites. ONLY=name, or a pattern such as ONLY='fit*', picks files of one suite.

ONLY = *

# The files of a suite, given as a pattern with % for the name. An empty suite is an error.
suite = $(or $(sort $(wildcard $(subst %,$(ONLY),$1))),$(error no test matches $(subst %,$(ONLY),$1)))

.PHONY: test test-unit test-regress test-tap test-server test-pg18 expected

# One suite at a time, because some tests measure how soon the server reacts.
test:
	@scripts/setup test
	@status=0; for suite in unit regress tap server; do \
	    $(MAKE) test-$$suite || { status=1; echo "FAILED: make test-$$suite"; }; \
	done; exit $$status

# C tests: each file is a cmocka program, linked with a sanitized build of the core.

UNIT = $(BUILD)/sanitized
UNIT_SHARED = $(patsubst %.c,$(UNIT)/%.o,$(CORE_SOURCES) $(wildcard test/unit/support/*.c))
UNIT_CPPFLAGS = $(CORE_CPPFLAGS) -Itest/unit -U_FORTIFY_SOURCE -UNDEBUG
UNIT_CFLAGS = $(filter-out -Werror,$(CORE_CFLAGS)) -O2 -g -fno-omit-frame-pointer \
    -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all
# ASan can follow XGBoost's exceptions only if the C++ runtime is there from the start.
UNIT_LIBS = -lcmocka -ldl -lm -Wl,--no-as-needed -l:libstdc++.so.6

test-unit:
	@$(MAKE) -s -k $(PARALLEL) $(patsubst test/unit/%.c,run-unit-%,$(call suite,test/unit/%.c))

run-unit-%: $(UNIT)/bin/% FORCE
	UBSAN_OPTIONS=print_stacktrace=1 $<

$(UNIT)/bin/%: $(UNIT)/test/unit/%.o $(UNIT_SHARED)
	@mkdir -p $(@D)
	$(CC) $(UNIT_CFLAGS) -o $@ $^ $(UNIT_LIBS)

$(UNIT)/%.o: %.c Makefile make/test.mk mdrift.control
	@mkdir -p $(@D)
	$(CC) $(UNIT_CPPFLAGS) $(UNIT_CFLAGS) $(call file_cflags,$<) -MMD -MP -c -o $@ $<

.PRECIOUS: $(UNIT)/bin/% $(UNIT)/%.o
-include $(UNIT_SHARED:.o=.d) $(wildcard $(UNIT)/test/unit/*.d)

# SQL and server tests, each suite on a server of its own.

REGRESS_NAMES = $(basename $(notdir $(call suite,sql/%.sql)))
REGRESS_OUTPUT = $(BUILD)/regress

test-regress:
	@rm -rf $(REGRESS_OUTPUT) && mkdir -p $(REGRESS_OUTPUT)
	@scripts/dev once make -s installcheck REGRESS='$(REGRESS_NAMES)' \
	    EXTRA_REGRESS_OPTS=--outputdir=$(REGRESS_OUTPUT) || \
	    { head -n 200 $(REGRESS_OUTPUT)/regression.diffs; exit 1; }

# Takes the present output as the expected one. Read the difference before committing it.
expected:
	@mkdir -p expected && touch $(REGRESS_NAMES:%=expected/%.out)
	-@$(MAKE) test-regress
	cp $(REGRESS_NAMES:%=$(REGRESS_OUTPUT)/results/%.out) expected/

test-tap:
	@scripts/dev once sh -ec 'psql -Xq -c "CREATE EXTENSION mdrift; CREATE EXTENSION pgtap"; \
	    pg_prove --failures $(call suite,test/tap/%.sql)'

test-server:
	@scripts/install-private
	@$(PYTHON3) -m pytest $(call suite,test/server/test_%.py) $(PYTEST_ARGS)

# conda-forge's PostgreSQL headers include xlocale.h, which only its oldest sysroots have.
PG18_PACKAGES = postgresql=18 pgvector libxgboost=3.*=cpu* openblas c-compiler \
    sysroot_linux-64=2.17

test-pg18:
	@set -f && prefix=$$(scripts/conda-env $(PG18_PACKAGES)) && \
	    $(MAKE) -k -j1 test-regress test-tap PG_CONFIG=$$prefix/bin/pg_config
