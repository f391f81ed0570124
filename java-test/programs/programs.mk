# Programs with no JVM. This one is linked by lld, through a folder in which that is `ld`.
$(WORKLOADS)/family: java-test/programs/family.cpp java-test/native/work.h
	@mkdir -p $(BUILD)/obj/lld $(@D)
	@ln -sf "$$(command -v ld.lld-14)" $(BUILD)/obj/lld/ld
	$(CXX) $(filter-out -shared,$(WORKLOAD_FLAGS)) -I. -B$(BUILD)/obj/lld -o $@ $<

test-programs: $(WORKLOADS)/family
