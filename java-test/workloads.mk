# Java workloads with their native libraries. Each has a known answer; see the top of its class.
WORKLOADS := $(BUILD)/java-test
# As libraries are built for release, but with every call kept, so that the stacks are known.
WORKLOAD_FLAGS = -O2 -fomit-frame-pointer -fno-optimize-sibling-calls -fPIC -shared -pthread \
	-D_GNU_SOURCE $(JNI_INCLUDES) -Wall -Wextra -Wno-unused-parameter $(if $(CI),-Werror)
JAVAC_FLAGS := -source 8 -target 8 -encoding UTF-8 -Xlint:all,-options -Werror
RUST_FLAGS := --edition 2021 -C opt-level=2 -C force-frame-pointers=no --crate-type cdylib

WORKLOAD_NAMES := $(basename $(notdir $(wildcard java-test/native/*.c java-test/native/*.cpp)))
WORKLOAD_LIBRARIES := $(patsubst %,$(WORKLOADS)/lib%.so,$(filter-out plugin,$(WORKLOAD_NAMES)) \
	plugin_a plugin_b rust_legacy rust_v0)

$(WORKLOADS)/lib%.so: java-test/native/%.c java-test/native/work.h
	@mkdir -p $(@D)
	$(CC) $(WORKLOAD_FLAGS) -o $@ $< -ldl

$(WORKLOADS)/libplugin_%.so: java-test/native/plugin.c java-test/native/work.h
	@mkdir -p $(@D)
	$(CC) $(WORKLOAD_FLAGS) -DBURN=burn_in_$* -o $@ $< -Wl,-z,now,-z,relro -fno-plt

$(WORKLOADS)/lib%.so: java-test/native/%.cpp java-test/native/work.h
	@mkdir -p $(@D)
	$(CXX) $(WORKLOAD_FLAGS) -o $@ $< -ldl -Wl,-rpath,'$$ORIGIN'

$(WORKLOADS)/librust_legacy.so: java-test/native/crossing.rs
	@mkdir -p $(@D)
	MAKEFLAGS= RUSTC_BOOTSTRAP=1 rustc $(RUST_FLAGS) -Z unstable-options -C symbol-mangling-version=legacy -o $@ $<

$(WORKLOADS)/librust_v0.so: java-test/native/crossing.rs
	@mkdir -p $(@D)
	MAKEFLAGS= rustc $(RUST_FLAGS) -C symbol-mangling-version=v0 -o $@ $<

$(WORKLOADS)/classes/.built: $(wildcard java-test/java/*.java)
	@mkdir -p $(@D)
	$(JAVA_HOME)/bin/javac $(JAVAC_FLAGS) -d $(@D) $^
	@touch $@

.PHONY: workloads run-demo
workloads: $(WORKLOAD_LIBRARIES) $(WORKLOADS)/classes/.built

run-demo: all $(WORKLOADS)/libdemo.so $(WORKLOADS)/classes/.built
	$(JAVA_HOME)/bin/java -agentpath:$(LIBRARY)=start,event=cpu,interval=1ms,file=$(BUILD)/demo.html \
		-Djava.library.path=$(WORKLOADS) -cp $(WORKLOADS)/classes Demo
	@echo
	@echo "The flame graph is at file://$(abspath $(BUILD)/demo.html)"
