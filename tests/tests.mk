# Test tools that are no system packages go here, so that they outlive `make clean`.
export STRADDLE_TOOLS ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/straddle
PYTEST_JOBS ?= -n 2 --dist loadgroup
PYTEST = JAVA_HOME='$(JAVA_HOME)' $(STRADDLE_TOOLS)/venv/bin/pytest $(PYTEST_JOBS) $(PYTEST_FLAGS)
RESULTS := $(BUILD)/results
SUBMAKE = $(MAKE) --no-print-directory -j$(shell nproc)

.PHONY: test test-full test-ci test-programs run-unit lint run-lint format docs

test:
	@tests/setup/packages.sh install test
	@tests/setup/tools.sh test
	@$(SUBMAKE) test-programs run-unit
	$(PYTEST) -m 'not full' --junitxml=$(RESULTS)/test.xml

test-full:
	@tests/setup/packages.sh install test
	@tests/setup/tools.sh large
	@$(SUBMAKE) test-programs run-unit
	$(PYTEST) --all-jdks -m 'not endurance' --junitxml=$(RESULTS)/full.xml

# The part of test-full that CI runs after `make test`.
test-ci:
	@tests/setup/tools.sh full
	@$(SUBMAKE) test-programs
	$(PYTEST) --all-jdks -m '(every_jdk or full) and not long' --junitxml=$(RESULTS)/ci.xml

test-programs: all workloads $(addprefix $(BUILD)/tests/,without_perf stall_watch options_page)

$(BUILD)/tests/without_perf $(BUILD)/tests/stall_watch: $(BUILD)/tests/%: tests/support/%.c
	@mkdir -p $(@D)
	$(CC) $(BASE_FLAGS) $(CFLAGS) -o $@ $< -pthread

$(BUILD)/tests/options_page: tests/support/options_page.c $(BUILD)/obj/all.a
	@mkdir -p $(@D)
	@$(CC) $(BASE_FLAGS) $(CFLAGS) -o $@ $^ $(AGENT_LIBS)

docs: $(BUILD)/tests/options_page
	$< > docs/options.md

# The unit tests link a second build of the agent's code, under the sanitizers.
SANITIZE := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all
UNIT_OBJECTS := $(addprefix $(BUILD)/sanitized/,\
	$(addsuffix .o,$(filter-out agent/cli/main.c,$(SOURCES)) $(wildcard tests/unit/*.c)))

$(BUILD)/sanitized/%.o: % Makefile | check-tools
	@mkdir -p $(@D)
	@echo "  CC  $< (sanitized)"
	@$(CC) $(AGENT_FLAGS) $(SANITIZE) -Wa,-I$(BUILD) -MMD -MP -c $< -o $@

$(BUILD)/tests/unit: $(UNIT_OBJECTS)
	@mkdir -p $(@D)
	@$(CC) $(SANITIZE) -o $@ $^ $(COMMAND_LIBS) $$(pkg-config --libs check libunwind)

run-unit: $(BUILD)/tests/unit
	@mkdir -p $(RESULTS)
	CK_TAP_LOG_FILE_NAME=$(RESULTS)/unit.tap $<

lint:
	@tests/setup/packages.sh install lint
	@tests/setup/tools.sh lint
	@$(SUBMAKE) run-lint

run-lint:
	@JAVA_HOME='$(JAVA_HOME)' tests/lint/run.sh $(BASE_FLAGS)

format:
	@tests/setup/packages.sh install lint
	@tests/setup/tools.sh lint
	clang-format-14 -i $$(git ls-files -co --exclude-standard '*.[ch]' '*.cpp' '*.java')
	$(STRADDLE_TOOLS)/venv/bin/ruff format tests

-include $(UNIT_OBJECTS:.o=.d)
