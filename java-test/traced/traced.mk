# The libraries of `Traced`. These keep their tail calls, and bind their imports lazily.
TRACED_FLAGS = $(filter-out -fno-optimize-sibling-calls,$(WORKLOAD_FLAGS)) -Wl,-z,lazy
TRACED_HEADERS := java-test/traced/callee.h java-test/native/work.h

$(WORKLOADS)/libtraced_callee.so: java-test/traced/callee.cpp java-test/traced/shapes.S $(TRACED_HEADERS)
	@mkdir -p $(@D)
	$(CXX) $(TRACED_FLAGS) -o $@ $(filter-out %.h,$^)

$(WORKLOADS)/libtraced.so: java-test/traced/caller.cpp $(WORKLOADS)/libtraced_callee.so $(TRACED_HEADERS)
	$(CXX) $(TRACED_FLAGS) -o $@ $< -L$(@D) -ltraced_callee -ldl -Wl,-rpath,'$$ORIGIN'

$(WORKLOADS)/libtraced_plugin.so: java-test/traced/plugin.c java-test/native/work.h
	@mkdir -p $(@D)
	$(CC) $(WORKLOAD_FLAGS) -o $@ $<

$(WORKLOADS)/libtraced_rust.so: java-test/traced/panics.rs
	@mkdir -p $(@D)
	MAKEFLAGS= rustc $(RUST_FLAGS) -o $@ $<

$(WORKLOADS)/classes/TracedRestarts.class: java-test/traced/TracedRestarts.java $(WORKLOADS)/classes/.built $(JAR_CLASSES)
	$(JAVA_HOME)/bin/javac $(JAVAC_FLAGS) -cp $(@D):$(JAR_ROOT) -d $(@D) $<

test-programs: $(patsubst %,$(WORKLOADS)/lib%.so,traced traced_plugin traced_rust) \
	$(WORKLOADS)/classes/TracedRestarts.class
