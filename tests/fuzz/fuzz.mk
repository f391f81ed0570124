# Every tests/fuzz/NAME.c is a libFuzzer target, built into build/fuzz/NAME. Its seeds are the files
# in tests/fuzz/seeds/NAME and those that a rule puts into build/fuzz/seeds/NAME.
FUZZ := $(BUILD)/fuzz
FUZZ_CC ?= clang-14
FUZZ_FLAGS := -O1 -gline-tables-only -fsanitize=address,undefined -fno-sanitize-recover=all
FUZZERS := $(patsubst tests/fuzz/%.c,$(FUZZ)/%,$(wildcard tests/fuzz/*.c))
FUZZ_OBJECTS := $(patsubst %,$(FUZZ)/obj/%.o,$(filter %.c,$(filter-out agent/cli/main.c,$(SOURCES))))

$(FUZZ)/obj/%.o: % Makefile | check-tools
	@mkdir -p $(@D)
	@echo "  CC  $< (fuzzing)"
	@$(FUZZ_CC) $(AGENT_FLAGS) $(FUZZ_FLAGS) -fsanitize=fuzzer-no-link -MMD -MP -c $< -o $@

# Assembly cannot be instrumented, so it is taken from the ordinary build.
$(FUZZ)/obj/all.a: $(FUZZ_OBJECTS) $(call objects_of,$(filter %.S,$(SOURCES)))
	@rm -f $@
	@$(AR) qcsT $@ $^

$(FUZZERS): $(FUZZ)/%: $(FUZZ)/obj/tests/fuzz/%.c.o $(FUZZ)/obj/all.a
	@echo "  LD  $@"
	@$(FUZZ_CC) $(FUZZ_FLAGS) -fsanitize=fuzzer -o $@ $^ $(COMMAND_LIBS)

$(FUZZ)/seeds/elf/plugin.so: java-test/native/plugin.c java-test/native/work.h
	@mkdir -p $(@D)
	@$(CC) $(WORKLOAD_FLAGS) -Wl,--build-id,-z,noseparate-code -o $@ $<
	@objcopy --strip-all --add-gnu-debuglink=$@ $@ $(@D)/stripped.so

.PHONY: fuzzers
fuzzers: $(FUZZERS) $(FUZZ)/seeds/elf/plugin.so
test-programs: fuzzers

-include $(FUZZ_OBJECTS:.o=.d) $(FUZZERS:$(FUZZ)/%=$(FUZZ)/obj/tests/fuzz/%.c.d)
