$(WORKLOADS)/librust_locks.so: java-test/hooks/locks.rs
	@mkdir -p $(@D)
	MAKEFLAGS= rustc $(RUST_FLAGS) -o $@ $<

$(WORKLOADS)/restarts: java-test/hooks/restarts.c java-test/native/asleep.h include/straddle.h
	@mkdir -p $(@D)
	$(CC) $(filter-out -shared -fPIC,$(WORKLOAD_FLAGS)) -fno-pie -no-pie -Wl,-z,lazy -o $@ $< -ldl \
		-Wl,-rpath,'$$ORIGIN'

$(WORKLOADS)/libnative_locks.so $(WORKLOADS)/liblock_rules.so: java-test/native/asleep.h
$(WORKLOADS)/libnative_locks.so $(WORKLOADS)/libnative_memory.so: java-test/native/paired.h

test-programs: $(WORKLOADS)/librust_locks.so $(WORKLOADS)/restarts
