# A server with no JVM, and the same linked statically.
SERVER_FLAGS = $(filter-out -shared,$(WORKLOAD_FLAGS)) -I.

$(WORKLOADS)/server: java-test/outside/server.c java-test/native/work.h
	@mkdir -p $(@D)
	$(CC) $(SERVER_FLAGS) -DCAN_LOAD -o $@ $< -ldl

$(WORKLOADS)/server_static: java-test/outside/server.c java-test/native/work.h
	@mkdir -p $(@D)
	$(CC) $(SERVER_FLAGS) -static -o $@ $<

$(WORKLOADS)/libserver.so: java-test/outside/server.c java-test/native/work.h
	@mkdir -p $(@D)
	$(CC) $(WORKLOAD_FLAGS) -I. -o $@ $<

test-programs: $(WORKLOADS)/server $(WORKLOADS)/server_static $(WORKLOADS)/libserver.so
