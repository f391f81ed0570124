# In the order in which they use each other.
VIEWER_MODULES := $(addprefix agent/viewer/,$(addsuffix .js,kinds names units dom data state shape \
	selection roots tree diff stats scene flame grid cells calltree functions details timeline jni latency \
	stages header selectors main))

# Joined into one module, which needs no tool but sed.
$(BUILD)/viewer.js: $(VIEWER_MODULES)
	@mkdir -p $(@D)
	@sed -e '/^import /d' -e 's/^export //' $^ > $@

VIEWER_FILES := $(BUILD)/viewer.js agent/viewer/page.html agent/viewer/style.css
$(BUILD)/obj/agent/viewer/embed.S.o $(BUILD)/sanitized/agent/viewer/embed.S.o: $(VIEWER_FILES)
