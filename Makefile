# make            build build/lib/libstraddle.so; installs nothing
# make demo       install what is missing, build, and profile a small Java + JNI program
# make test       install what is missing, and run the tests on the default JDK
# make test-full  the same on every JDK, with Spark, RocksDB and the long stress runs
# make lint       formatters, linters and the type checker; `make format` applies the formatters

BUILD := build
LIBRARY := $(BUILD)/lib/libstraddle.so

# Looked up at each use, because `make demo` may install the JDK first.
JAVA_HOME ?= $(patsubst %/bin/javac,%,$(realpath $(shell command -v javac)))
JNI_INCLUDES = -isystem $(JAVA_HOME)/include -isystem $(JAVA_HOME)/include/linux

CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wvla -Wno-unused-parameter \
	-Wno-missing-field-initializers $(if $(CI),-Werror)
BASE_FLAGS = -std=gnu11 -D_GNU_SOURCE -I. $(JNI_INCLUDES) $(WARNINGS)
# The thread hook needs its tail call, and signal handlers leave through longjmp.
AGENT_FLAGS = $(BASE_FLAGS) -fPIC -fvisibility=hidden -fno-strict-aliasing \
	-fasynchronous-unwind-tables -foptimize-sibling-calls
AGENT_LIBS := -Wl,-Bstatic -liberty -lz -Wl,-Bdynamic -pthread -ldl

SOURCES := $(sort $(shell find native agent -name '*.c' -o -name '*.S'))
OBJECTS := $(SOURCES:%=$(BUILD)/obj/%.o)
# In the order in which they use each other.
VIEWER_MODULES := $(addprefix agent/viewer/,model.js kinds.js flame.js header.js main.js)

.PHONY: all check-tools demo clean
.DELETE_ON_ERROR:

all: $(LIBRARY)

check-tools:
	@CC='$(CC)' JAVA_HOME='$(JAVA_HOME)' tests/setup/packages.sh check build

$(LIBRARY): $(OBJECTS) agent/recorder/exports.map
	@mkdir -p $(@D)
	@echo "  LD  $@"
	@$(CC) $(LDFLAGS) -shared -o $@ $(OBJECTS) -static-libgcc \
		-Wl,-z,now,-z,relro,-z,nodelete,-z,defs,--build-id,--as-needed \
		-Wl,--version-script=agent/recorder/exports.map $(AGENT_LIBS)

$(BUILD)/obj/%.o: % Makefile | check-tools
	@mkdir -p $(@D)
	@echo "  CC  $<"
	@$(CC) $(AGENT_FLAGS) $(CFLAGS) -Wa,-I$(BUILD) -MMD -c $< -o $@

# Joined into one module, which needs no tool but sed.
$(BUILD)/viewer.js: $(VIEWER_MODULES)
	@mkdir -p $(@D)
	@sed -e '/^import /d' -e 's/^export //' $^ > $@

VIEWER_FILES := $(BUILD)/viewer.js agent/viewer/page.html agent/viewer/style.css
$(BUILD)/obj/agent/viewer/embed.S.o: $(VIEWER_FILES)

demo:
	@tests/setup/packages.sh install build
	@$(MAKE) --no-print-directory run-demo

clean:
	rm -rf $(BUILD)

include java-test/workloads.mk
include tests/tests.mk
-include $(OBJECTS:.o=.d)
