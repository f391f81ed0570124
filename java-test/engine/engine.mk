JVM_FOLDER = $(dir $(firstword $(wildcard $(JAVA_HOME)/lib/server/libjvm.so $(JAVA_HOME)/jre/lib/*/server/libjvm.so)))

$(WORKLOADS)/engine: java-test/engine/engine.cpp java-test/native/work.h
	@mkdir -p $(@D)
	$(CXX) $(filter-out -shared,$(WORKLOAD_FLAGS)) -I. -o $@ $< -L$(JVM_FOLDER) -ljvm -Wl,-rpath,$(JVM_FOLDER)

test-programs: $(WORKLOADS)/engine
