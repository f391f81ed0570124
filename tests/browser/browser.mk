test-programs: $(BUILD)/tests/render_profile

$(BUILD)/tests/render_profile: tests/browser/render_profile.c $(BUILD)/obj/all.a
	@mkdir -p $(@D)
	@$(CC) $(BASE_FLAGS) $(CFLAGS) -o $@ $^ $(AGENT_LIBS)

# A seed for tests/fuzz/html.c: the data of a page, with a row or two in each table.
$(BUILD)/fuzz/seeds/html/data.html: tests/browser/seed_profile.txt $(BUILD)/tests/render_profile
	@mkdir -p $(@D)
	@tr ' \n' '\037\000' < $< | $(BUILD)/tests/render_profile flamegraph '' 2> /dev/null | \
		sed -n '/<script id="profile"/,/<\/script>/p' > $@
fuzzers: $(BUILD)/fuzz/seeds/html/data.html
