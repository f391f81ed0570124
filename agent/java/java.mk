# straddle.jar: the Java API and the Spark plugin, with the library and the command inside. It needs
# only the JDK.
JAR := $(BUILD)/jar/straddle.jar
JAR_ROOT := $(BUILD)/obj/jar
JAR_NATIVE := $(JAR_ROOT)/straddle/Linux-amd64
JAR_CLASSES := $(JAR_ROOT)/straddle/Straddle.class
OBJCOPY ?= objcopy

all: $(JAR)

# With --release, the compiler also checks that only Java 8's library is used. JDK 8 lacks it.
JAVA_8 = $(if $(wildcard $(JAVA_HOME)/lib/ct.sym),$(if $(wildcard $(JAVA_HOME)/lib/modules),--release 8))

$(JAR_CLASSES): $(wildcard agent/java/straddle/*.java agent/java/straddle/spark/*.java) | check-tools
	@mkdir -p $(@D)
	@echo "  JAVAC $@"
	@rm -f $(@D)/*.class $(@D)/spark/*.class
	@$(JAVA_HOME)/bin/javac -J-XX:TieredStopAtLevel=1 $(or $(JAVA_8),-source 8 -target 8) \
		-Xlint:-options -encoding UTF-8 -sourcepath agent/java/standins -implicit:none -d $(JAR_ROOT) $^

$(JAR_NATIVE)/libstraddle-bridge.so: $(call objects_of,agent/java/bridge.c)
	@mkdir -p $(@D)
	@$(CC) $(LDFLAGS) -shared -s -o $@ $< -Wl,-z,now,-z,relro,--as-needed -ldl

$(JAR): $(JAR_CLASSES) $(JAR_NATIVE)/libstraddle-bridge.so $(LIBRARY) $(COMMAND) agent/java/manifest.txt
	@mkdir -p $(@D)
	@echo "  JAR $@"
	@$(OBJCOPY) --strip-debug $(LIBRARY) $(JAR_NATIVE)/libstraddle.so
	@$(OBJCOPY) --strip-all $(COMMAND) $(JAR_NATIVE)/straddle
	@$(JAVA_HOME)/bin/jar -J-XX:TieredStopAtLevel=1 cfm $@ agent/java/manifest.txt -C $(JAR_ROOT) straddle
