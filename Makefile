# Builds the extension: make && make install && make installcheck
#
#   PG_CONFIG=path   the PostgreSQL to build for
#   WERROR=1         warnings are errors
#   COPT=flags       more compiler flags
#
# Sources and tests are found by wildcard. docs/development.md describes the other targets.

PG_CONFIG ?= pg_config

EXTENSION = mdrift
EXTVERSION := $(shell sed -n "s/^default_version = '\(.*\)'/\1/p" mdrift.control)

CORE_SOURCES := $(sort $(wildcard src/core/*.c src/core/*/*.c))
GLUE_SOURCES := $(sort $(wildcard src/pg/*.c src/pg/*/*.c))
SQL_PARTS := $(sort $(wildcard sql/extension/*.sql))

# Each PostgreSQL and each set of flags has its own objects, so switching never mixes them.
BUILD := build/$(firstword $(shell \
    { $(PG_CONFIG) --bindir --version; echo '$(WERROR) $(COPT)'; } 2>/dev/null | cksum))

MODULE_big = mdrift
OBJS = $(patsubst %.c,$(BUILD)/%.o,$(CORE_SOURCES) $(GLUE_SOURCES))
DATA = $(wildcard sql/updates/mdrift--*--*.sql)
DATA_built = build/mdrift--$(EXTVERSION).sql
EXTRA_CLEAN = build

REGRESS = $(sort $(basename $(notdir $(wildcard sql/*.sql))))
REGRESS_OPTS = --load-extension=mdrift --encoding=UTF8 --no-locale

# -Bsymbolic: a function of ours is never replaced by one of the same name in the server.
SHLIB_LINK = -pthread -ldl -lm -Wl,-Bsymbolic
override with_llvm = no

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:

# `make demo` and `make test` have to start on a machine that has no PostgreSQL yet.
PGXS := $(wildcard $(shell $(PG_CONFIG) --pgxs 2>/dev/null))
ifeq ($(PGXS),)
all install installcheck:
	$(error $(PG_CONFIG) leads to no PostgreSQL development files: run scripts/setup or set PG_CONFIG)
else
include $(PGXS)
endif

# A conda prefix brings the compiler that its headers need, which may not be on PATH.
CC := $(or $(wildcard $(bindir)/$(CC)),$(CC))

# OpenBLAS and XGBoost are opened on first need, by the names that linking would have recorded.
library = $(or $(wildcard $(libdir)/lib$1.so $(shell $(CC) -print-file-name=lib$1.so)), \
    $(error lib$1.so is missing: run scripts/setup or install its development package))
soname = $(or $(shell objdump -p $(firstword $(call library,$1)) | sed -n 's/^ *SONAME *//p'),lib$1.so)
DEFINES = $(eval DEFINES := -DMDRIFT_VERSION='"$(EXTVERSION)"' \
    -DMDRIFT_OPENBLAS='"$(call soname,openblas)"' \
    -DMDRIFT_XGBOOST='"$(call soname,xgboost)"')$(DEFINES)

GLUE_CPPFLAGS = -Isrc $(DEFINES) $(CPPFLAGS)
GLUE_CFLAGS = $(filter-out -Wdeclaration-after-statement,$(CFLAGS)) -std=gnu11 -pthread \
    $(if $(filter 1,$(WERROR)),-Werror)

# Scaled features must have the same bits on every machine, so only the AVX kernels fuse products.
# The core cannot include the server's headers. It drops -fwrapv, which hinders vectorising.
CORE_CPPFLAGS = $(filter-out -I$(includedir_server) -I$(includedir_internal),$(GLUE_CPPFLAGS))
CORE_CFLAGS = $(filter-out -fwrapv,$(GLUE_CFLAGS)) -O3 -fno-math-errno -fno-trapping-math -ffp-contract=off -fvisibility=hidden

# Only these files may hold AVX instructions: the core calls them after asking the processor.
ifneq ($(filter x86_64%,$(shell $(CC) -dumpmachine)),)
CFLAGS_kernels_avx2.c = -mavx2 -mfma -ffp-contract=fast
CFLAGS_kernels_avx512.c = $(CFLAGS_kernels_avx2.c) -mavx512bw -mavx512vnni
endif
file_cflags = $(CFLAGS_$(notdir $1))

$(BUILD)/src/core/%.o: src/core/%.c Makefile mdrift.control
	@mkdir -p $(@D)
	$(CC) $(CORE_CPPFLAGS) $(CORE_CFLAGS) $(call file_cflags,$<) -MMD -MP -c -o $@ $<

$(BUILD)/src/pg/%.o: src/pg/%.c Makefile mdrift.control
	@mkdir -p $(@D)
	$(CC) $(GLUE_CPPFLAGS) $(GLUE_CFLAGS) -MMD -MP -c -o $@ $<

# awk ends each part with a newline, so that a closing comment cannot swallow the next part's start.
$(DATA_built): $(SQL_PARTS) build/sql.list
	awk 1 $(SQL_PARTS) </dev/null >$@

$(shlib): build/objects.list

# A list is rewritten only when it changes, so that removing a file also causes a rebuild.
build/sql.list: LIST = $(SQL_PARTS)
build/objects.list: LIST = $(OBJS)
build/%.list: FORCE
	@mkdir -p $(@D)
	@echo '$(LIST)' | cmp -s - $@ || echo '$(LIST)' >$@

.PHONY: FORCE
-include $(OBJS:.o=.d)

# The distribution's Python is the one that has the distribution's packages.
PYTHON3 ?= /usr/bin/python3
PARALLEL = -j$(shell nproc) --output-sync=target
MAKEFLAGS += --no-print-directory

include $(sort $(wildcard make/*.mk))
