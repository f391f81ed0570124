# `make stress`, the library with faults, and the lock-free structures under ThreadSanitizer.
FAULTY := $(BUILD)/faulty
FAULTY_SOURCES := $(shell grep -l '^// Signal context' $(AGENT_SOURCES))
FAULTY_OBJECTS := $(patsubst %,$(BUILD)/obj/faulty/%.o,$(FAULTY_SOURCES) tests/stress/faults/faults.c)
FAULTY_WRAPS := malloc calloc realloc strdup strndup realpath fopen mmap asprintf session_execute

$(BUILD)/obj/faulty/%.o: % Makefile | check-tools
	@mkdir -p $(@D)
	@echo "  CC  $< (faulty)"
	@$(CC) -Itests/stress/faults $(AGENT_FLAGS) $(CFLAGS) -MMD -MP -c $< -o $@

$(FAULTY)/libstraddle.so: $(FAULTY_OBJECTS) $(call objects_of,$(filter-out $(FAULTY_SOURCES),$(AGENT_SOURCES)))
	@mkdir -p $(@D)
	@$(LINK_LIBRARY) $(FAULTY_WRAPS:%=-Wl,--wrap=%)

LOCK_FREE_SOURCES := tests/stress/lock_free.c agent/recorder/sources/nativelock_table.c \
	native/modules/module_map.c native/base/x86_64/call_on_stack.S $(patsubst %,native/base/%.c,\
	address_set gate gate_entry guard record_table sample_ring scratch signal_chain stack_table)

$(BUILD)/tests/lock_free: $(LOCK_FREE_SOURCES) $(wildcard native/base/*.h native/base/*/*.h $(LOCK_FREE_SOURCES:.c=.h))
	@mkdir -p $(@D)
	@clang-14 $(BASE_FLAGS) -O1 -g -fsanitize=thread -o $@ $(LOCK_FREE_SOURCES)

test-programs: $(FAULTY)/libstraddle.so $(BUILD)/tests/lock_free

.PHONY: stress
stress:
	@tests/setup/packages.sh install test
	@tests/setup/tools.sh full
	@$(SUBMAKE) test-programs
	$(PYTEST) --all-jdks -rP tests/stress --junitxml=$(RESULTS)/stress.xml

-include $(FAULTY_OBJECTS:.o=.d)
