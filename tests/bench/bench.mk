# Each benchmark is a script in tests/bench.
BENCHES ?= $(basename $(notdir $(wildcard tests/bench/[a-z]*.py)))

$(BUILD)/tests/meter.so: tests/bench/meter.c
	@mkdir -p $(@D)
	$(CC) $(BASE_FLAGS) $(CFLAGS) -shared -fPIC -o $@ $< -ldl -pthread

test-programs: $(BUILD)/tests/meter.so

.PHONY: bench
bench:
	@tests/setup/packages.sh install test
	@tests/setup/tools.sh large
	@$(SUBMAKE) test-programs
	@for name in $(BENCHES); do echo "== $$name"; JAVA_HOME='$(JAVA_HOME)' PYTHONPATH=tests \
		$(STRADDLE_TOOLS)/venv/bin/python tests/bench/$$name.py || exit; done
