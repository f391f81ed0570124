# For test_hazards.py and the stress tests. Each library is one part of parts.c, and binds its imports lazily.
HAZARD_PARTS := importer provider taker giver first second

$(WORKLOADS)/libhazard_%.so: java-test/hazards/parts.c
	@mkdir -p $(@D)
	$(CC) $(WORKLOAD_FLAGS) -DPART_$* -Wl,-z,lazy -o $@ $< $(HAZARD_LIBRARIES)

$(WORKLOADS)/libhazard_taker.so: $(WORKLOADS)/libhazard_giver.so
$(WORKLOADS)/libhazard_taker.so: private HAZARD_LIBRARIES = -L$(@D) -lhazard_giver -Wl,-rpath,'$$ORIGIN'

$(WORKLOADS)/hazards: java-test/hazards/hazards.c
	@mkdir -p $(@D)
	$(CC) -O1 -g -Wall -D_GNU_SOURCE -o $@ $< -pthread -ldl

$(WORKLOADS)/classes/.hazards: $(wildcard java-test/hazards/*.java) $(WORKLOADS)/classes/.built $(JAR_CLASSES)
	$(JAVA_HOME)/bin/javac $(JAVAC_FLAGS) -cp $(@D):$(JAR_ROOT) -d $(@D) $(filter %.java,$^)
	@touch $@

.PHONY: hazards
hazards: $(HAZARD_PARTS:%=$(WORKLOADS)/libhazard_%.so) $(WORKLOADS)/hazards $(WORKLOADS)/classes/.hazards

test-programs: hazards
