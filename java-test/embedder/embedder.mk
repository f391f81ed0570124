$(WORKLOADS)/embedder: java-test/embedder/embedder.cpp java-test/native/work.h
	@mkdir -p $(@D)
	$(CXX) $(filter-out -shared,$(WORKLOAD_FLAGS)) -o $@ $< -ldl

test-programs: $(WORKLOADS)/embedder
