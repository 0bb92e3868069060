# Checks that are too long for CI. Each also runs alone.

FUZZ_SECONDS = 120
LONG_TESTS = test-faults test-limits test-upgrade-18 test-fuzz test-valgrind test-packages

.PHONY: test-long $(LONG_TESTS)

test-long:
	@scripts/setup test long
	@$(MAKE) -k -j1 $(LONG_TESTS)

test-faults:
	@MDRIFT_KILLS=20 MDRIFT_SOAK_SECONDS=300 $(MAKE) test-server ONLY=faults PYTEST_ARGS=-s
	@MDRIFT_CANCEL_ROWS=100000 $(MAKE) test-server ONLY=cancel PYTEST_ARGS=-s

test-limits:
	@MDRIFT_ALL_LIMITS=1 $(MAKE) test-server ONLY=limits PYTEST_ARGS=--durations=0

test-upgrade-18:
	@set -f && prefix=$$(scripts/conda-env $(PG18_PACKAGES)) && \
	    MDRIFT_UPGRADE_TO=$$prefix/bin/pg_config \
	    $(MAKE) test-server ONLY=upgrade PYTEST_ARGS='-k pg_upgrade'

test-packages:
	@scripts/check-packages

# Valgrind writes a log for each process, and nothing to it but errors.
test-valgrind:
	@logs=$$(mktemp -d) && chmod 777 $$logs && status=0 && \
	    { MDRIFT_VALGRIND=$$logs $(MAKE) -k -j1 test-regress test-tap || status=1; } && \
	    echo "valgrind watched $$(ls $$logs | wc -l) processes" && \
	    { ! cat $$logs/* | grep . || status=1; } && rm -r $$logs && exit $$status

# libFuzzer, seeded with the bodies of the fixtures' values. A finding is left in $(FUZZ).

FUZZ = build/fuzz
FUZZ_SHARED = $(patsubst %.c,$(FUZZ)/%.o,$(CORE_SOURCES) test/fuzz/entry.c test/unit/support/host.c)
FUZZ_CFLAGS = -std=gnu11 -O1 -g -pthread -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all
fuzz_signature_model = 4d44524d
fuzz_signature_profile = 4d445250
fuzz_signature_options = none

test-fuzz: fuzz-model fuzz-profile fuzz-options

fuzz-%: $(FUZZ)/bin/% FORCE
	@mkdir -p $(FUZZ)/corpus/$* && gzip -dc test/fixtures/*/dump.sql.gz | perl -ne \
	    'while (/\\x$(fuzz_signature_$*)\w{112}(\w+)/g) { \
	         open my $$seed, ">", "$(FUZZ)/corpus/$*/seed" . ++$$n or die; print $$seed pack "H*", $$1 }'
	$< -max_total_time=$(FUZZ_SECONDS) -timeout=20 -verbosity=0 -print_final_stats=1 \
	    -artifact_prefix=$(FUZZ)/$*- $(FUZZ)/corpus/$*

$(FUZZ)/bin/%: $(FUZZ)/test/fuzz/%.o $(FUZZ_SHARED)
	@mkdir -p $(@D)
	clang $(FUZZ_CFLAGS) -o $@ $^ -lcmocka -ldl -lm

$(FUZZ)/%.o: %.c mdrift.control
	@mkdir -p $(@D)
	@clang -Isrc -Itest/unit $(DEFINES) -D_GNU_SOURCE $(FUZZ_CFLAGS) $(call file_cflags,$<) -MMD -MP -c -o $@ $<

.PRECIOUS: $(FUZZ)/bin/% $(FUZZ)/%.o
-include $(FUZZ_SHARED:.o=.d) $(wildcard $(FUZZ)/test/fuzz/*.d)
