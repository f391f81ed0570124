#include "agent/formats/html.h"
#include "agent/formats/html_data.h"
#include "agent/formats/read/html.h"
#include "native/base/hash.h"
#include "tests/unit/unit.h"

static const char *const texts[] = {
    "call_stub",       "JavaCalls::call", "jni_CallIntMethod",
    "Java_a_b",        "</script><!--",   "a\"b\\c'd",
    "two\nlines;\r\t", "bad\xff\xc3",     "\xf0\x9f\x98\x80 \xe2\x80\xa8",
    "/*SCRIPT*/",      "plain",           ""};

static uint32_t pick(uint64_t *seed, uint32_t count) {
    return (uint32_t)(hash_word(++*seed) % count);
}

static uint32_t pick_text(struct profile *profile, uint64_t *seed) {
    return profile_add_text(profile, texts[pick(seed, ARRAY_LEN(texts))]);
}

static void add_random_code(struct profile *profile, uint64_t *seed) {
    struct profile_module module = {.name = pick_text(profile, seed)};
    module.build_id = pick_text(profile, seed);
    module.is_system = pick(seed, 2);
    module.start = hash_word(++*seed);
    module.start_offset = module.start >> 40;
    struct profile_function function = {.name = pick_text(profile, seed)};
    function.class_name = pick_text(profile, seed);
    function.module = pick(seed, 2) ? profile_add_module(profile, module) : 0;
    function.modifiers = pick(seed, 0x200);
    struct profile_frame frame = {.function = profile_add_function(profile, function)};
    frame.kind = pick(seed, FRAME_THREAD);
    frame.line = pick(seed, 3) * 1000;
    frame.offset = (int32_t)pick(seed, 100) - 1;
    frame.file = pick_text(profile, seed);
    profile_add_frame(profile, frame);
}

static void fill(struct profile *profile, uint64_t seed) {
    seed <<= 32;
    profile->pid = 42;
    profile->start_epoch_ns = INT64_C(1790000000123456789);
    profile->duration_ns = 90000000000;
    profile->command = pick_text(profile, &seed);
    profile_add_note(profile, texts[4]);
    *profile_counter(profile, "jni", texts[5], "calls") = INT64_MAX;
    profile_add_event(profile,
                      (struct profile_event){profile_add_text(profile, "cpu"), .interval = 1000});
    profile_add_event(profile,
                      (struct profile_event){profile_add_text(profile, "alloc"), UNIT_BYTES});
    for (int i = 0; i < 40; i++) {
        add_random_code(profile, &seed);
        profile_add_thread(profile,
                           (struct profile_thread){i, pick_text(profile, &seed), .java_id = -i});
    }
    for (int i = 0; i < 500; i++) {
        struct profile_sample sample = {.time_ns = (int64_t)i * 170000000,
                                        .event = 1 + pick(&seed, 2)};
        uint32_t parent = pick(&seed, (uint32_t)profile->stacks.list.count + 1);
        sample.stack = profile_add_stack(profile, parent,
                                         1 + pick(&seed, (uint32_t)profile->frames.list.count));
        sample.thread = 1 + pick(&seed, 40);
        for (uint32_t labels = pick(&seed, 3); labels > 0; labels--) {
            uint32_t key = pick_text(profile, &seed);
            sample.labels =
                profile_set_label(profile, sample.labels, key, pick_text(profile, &seed));
        }
        sample.count = 1 + pick(&seed, 5);
        sample.weight = (int64_t)(hash_word(++seed) >> (12 + pick(&seed, 50)));
        profile_add_sample(profile, sample);
    }
    ck_assert(!profile_is_damaged(profile));
}

static void assert_same(bool (*render)(struct buffer *, const struct profile *,
                                       const struct format_options *),
                        const struct profile *a, const struct format_options *a_options,
                        const struct profile *b, const struct format_options *b_options) {
    AUTO_BUFFER struct buffer first = {0};
    AUTO_BUFFER struct buffer second = {0};
    ck_assert(render(&first, a, a_options) && render(&second, b, b_options));
    ck_assert_uint_gt(first.size, 0);
    ck_assert(strcmp(buffer_text(&first), buffer_text(&second)) == 0);
}

static void read_back(struct profile *copy, const struct profile *profile,
                      const struct format_options *options) {
    AUTO_BUFFER struct buffer page = {0};
    struct error error;
    ck_assert(html_render(&page, profile, options));
    ck_assert_msg(read_html(copy, page.data, page.size, &error), "%s", error.message);
}

START_TEST(a_page_gives_its_profile_back) {
    AUTO_PROFILE struct profile profile = {0};
    AUTO_PROFILE struct profile copy = {0};
    fill(&profile, _i);
    struct format_options options = {
        .view = {.threads = true, .style = {.annotated = true, .lines = true, .libraries = true}}};
    read_back(&copy, &profile, &options);
    assert_same(html_render, &profile, &options, &copy, &options);
    assert_same(collapsed_render, &profile, &options, &copy, &options);
    options.view.event = "alloc";
    options.total = options.view.vm_frames = true;
    assert_same(collapsed_render, &profile, &options, &copy, &options);
    VEC_EACH (module, &copy.modules.list)
        ck_assert_uint_eq(module->start_offset, module->start >> 40);
    ck_assert_int_eq(copy.start_epoch_ns, profile.start_epoch_ns);
    ck_assert_int_eq(*profile_counter(&copy, "jni", texts[5], "calls"), INT64_MAX);
}
END_TEST

START_TEST(filters_leave_what_other_formats_show) {
    AUTO_PROFILE struct profile profile = {0};
    AUTO_PROFILE struct profile copy = {0};
    fill(&profile, _i);
    struct format_options plain = {.view = {.threads = _i & 1, .java_only = _i & 2}};
    struct format_options filtered = plain;
    filtered.view.include = (struct view_patterns){{"*plain*", "*call*"}, 2};
    filtered.view.exclude = (struct view_patterns){{"*Java_a_b*"}, 1};
    read_back(&copy, &profile, &filtered);
    ck_assert_uint_lt(copy.totals.list.count, profile.totals.list.count);
    assert_same(collapsed_render, &profile, &filtered, &copy, &plain);
}
END_TEST

START_TEST(damaged_pages_are_refused_with_the_cause) {
    AUTO_PROFILE struct profile profile = {0};
    AUTO_BUFFER struct buffer page = {0};
    fill(&profile, 1);
    ck_assert(html_render(&page, &profile, &(struct format_options){0}));
    char *data = strstr(buffer_text(&page), HTML_DATA_START);
    static const struct {
        const char *find, *put, *cause;
    } faults[] = {{"id=\"profile\"", "id=\"other\"", "holds no Straddle profile"},
                  {"\"version\":2", "\"version\":9", "has version 9"},
                  {"\"stacks\":\"", "\"stacks\":\"Y", "in row 1 of its stacks"},
                  {"\"totals\":\"", "\"totals\":\"!", "in row 1 of its totals"},
                  {"\"pid\"", "\"pod\"", "in its header"},
                  {"\"moments\"", NULL, "cut short"}};
    char *at = strstr(data, faults[_i].find);
    if (faults[_i].put)
        memcpy(at, faults[_i].put, strlen(faults[_i].put));
    else
        page.size = (size_t)(at - page.data) + 30;
    AUTO_PROFILE struct profile copy = {0};
    struct error error;
    ck_assert(!read_html(&copy, page.data, page.size, &error));
    ck_assert_msg(strstr(error.message, faults[_i].cause), "%s", error.message);
}
END_TEST

SUITE("html") {
    tcase_add_loop_test(tests, a_page_gives_its_profile_back, 0, 12);
    tcase_add_loop_test(tests, filters_leave_what_other_formats_show, 0, 4);
    tcase_add_loop_test(tests, damaged_pages_are_refused_with_the_cause, 0, 6);
}
