# make            build the library, the command and the jar into build/; installs nothing
# make install    copy them under PREFIX, in DESTDIR; `make dist` makes a tarball for any Linux
# make demo       install what is missing, build, and profile a small Java + JNI program
# make test       install what is missing, and run the tests on the default JDK
# make test-full  the same on every JDK, with Spark, RocksDB and the long stress runs
# make stress     all events against churn, on every JDK and collector, and for half an hour
# make bench      speed, memory and quality, beside async-profiler and the JDK's recorder
# make lint       formatters, linters and the type checker; `make format` applies the formatters

BUILD := build
LIBRARY := $(BUILD)/lib/libstraddle.so
COMMAND := $(BUILD)/bin/straddle

# Looked up at each use, because `make demo` may install the JDK first.
JAVA_HOME ?= $(patsubst %/bin/javac,%,$(realpath $(shell command -v javac)))
JNI_INCLUDES = -isystem $(JAVA_HOME)/include -isystem $(JAVA_HOME)/include/linux

CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wvla -Wno-unused-parameter \
	-Wno-missing-field-initializers $(if $(CI),-Werror)
BASE_FLAGS = -std=gnu11 -D_GNU_SOURCE -I. $(JNI_INCLUDES) $(WARNINGS)
# The thread hook needs its tail call, and signal handlers leave through longjmp.
AGENT_FLAGS = $(BASE_FLAGS) -fPIC -fvisibility=hidden -fno-strict-aliasing \
	-fasynchronous-unwind-tables -foptimize-sibling-calls -ffunction-sections -fdata-sections
# With these static, the programs need only glibc when they run.
AGENT_LIBS := -Wl,-Bstatic -liberty -lz -Wl,-Bdynamic -pthread -ldl -lm
DWARF_LIBS := -ldw -lelf -ldeflate -llzma -lzstd
STATIC_COMMAND_LIBS := -Wl,-Bstatic $(DWARF_LIBS) $(AGENT_LIBS)
# Some systems have no static libdw, and that of Debian 13 lacks parts of itself.
COMMAND_LIBS = $(if $(shell echo 'int main(void) { return 0; }' | $(CC) $(LDFLAGS) -x c - -o /dev/null \
	-u dwarf_begin_elf $(STATIC_COMMAND_LIBS) 2>/dev/null && echo links),$(STATIC_COMMAND_LIBS),\
	$(info libdw cannot be linked statically here, so $@ needs the shared one)$(DWARF_LIBS) $(AGENT_LIBS))

SOURCES := $(filter-out agent/package/%,$(sort $(shell find native agent -name '*.c' -o -name '*.S')))
AGENT_SOURCES := $(filter-out agent/cli/% agent/formats/read/% native/dwarf/%,$(SOURCES))
objects_of = $(1:%=$(BUILD)/obj/%.o)
OBJECTS := $(call objects_of,$(SOURCES))

.PHONY: all check-tools demo clean
.DELETE_ON_ERROR:

all: $(LIBRARY) $(COMMAND)

check-tools:
	@CC='$(CC)' JAVA_HOME='$(JAVA_HOME)' tests/setup/packages.sh check build

# The jar, and a second copy of the library, find a loaded one by its soname.
LINK_LIBRARY = $(CC) $(LDFLAGS) -shared -o $@ $(filter %.o,$^) -static-libgcc \
	-Wl,-z,now,-z,relro,-z,nodelete,-z,defs,--build-id,--as-needed,--gc-sections,-Bsymbolic \
	-Wl,-soname,libstraddle.so,--version-script=agent/recorder/exports.map $(AGENT_LIBS)

$(LIBRARY): $(call objects_of,$(AGENT_SOURCES)) agent/recorder/exports.map
	@mkdir -p $(@D)
	@echo "  LD  $@"
	@$(LINK_LIBRARY)

# What the command, tests and tools take the parts they need from.
$(BUILD)/obj/all.a: $(OBJECTS)
	@rm -f $@
	@$(AR) qcsT $@ $^

$(COMMAND): $(call objects_of,$(filter agent/cli/%,$(SOURCES))) $(BUILD)/obj/all.a
	@mkdir -p $(@D)
	@echo "  LD  $@"
	@$(CC) $(LDFLAGS) -o $@ $^ -static-libgcc -Wl,-z,now,-z,relro,--build-id,--as-needed,--gc-sections \
		$(COMMAND_LIBS)

$(BUILD)/obj/%.o: % Makefile | check-tools
	@mkdir -p $(@D)
	@echo "  CC  $<"
	@$(CC) $(AGENT_FLAGS) $(CFLAGS) -Wa,-I$(BUILD) -MMD -MP -c $< -o $@

demo:
	@tests/setup/packages.sh install build
	@$(MAKE) --no-print-directory run-demo

clean:
	rm -rf $(BUILD)

include $(wildcard agent/*/*.mk)
include java-test/workloads.mk
include tests/tests.mk
include $(wildcard java-test/*/*.mk tests/*/*.mk)
-include $(OBJECTS:.o=.d)
