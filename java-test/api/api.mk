# Users of the C API and of straddle.jar.
API_USER_FLAGS = -O2 -fno-optimize-sibling-calls -D_GNU_SOURCE -Wall -Wextra -Wno-unused-parameter \
	$(JNI_INCLUDES) -Iinclude -pthread
API_USER_LIBS := -L$(BUILD)/lib -lstraddle -Wl,-rpath,'$$ORIGIN/../lib'

$(WORKLOADS)/api_user: java-test/api/api_user.c include/straddle.h | $(LIBRARY)
	@mkdir -p $(@D)
	$(CC) $(API_USER_FLAGS) -o $@ $< $(API_USER_LIBS)

$(WORKLOADS)/libapi_user.so: java-test/api/api_user.c include/straddle.h | $(LIBRARY)
	@mkdir -p $(@D)
	$(CC) $(API_USER_FLAGS) -fPIC -shared -o $@ $< $(API_USER_LIBS)

$(WORKLOADS)/api/ApiUser.class: java-test/tools/ApiUser.java $(JAR_CLASSES)
	@mkdir -p $(@D)
	$(JAVA_HOME)/bin/javac $(JAVAC_FLAGS) -cp $(JAR_ROOT) -d $(@D) $<

test-programs: $(WORKLOADS)/api_user $(WORKLOADS)/libapi_user.so $(WORKLOADS)/api/ApiUser.class
