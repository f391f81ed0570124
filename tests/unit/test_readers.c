// Random profiles, from fixed seeds, through each writer and its reader.
#include "tests/unit/unit.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>

#include "agent/formats/format.h"
#include "agent/formats/jfr.h"
#include "agent/formats/read/reader.h"
#include "agent/profile/merge.h"
#include "native/base/hash.h"

enum {
    SEEDS = 12
};

static uint64_t state;

static uint32_t below(uint32_t limit) {
    return (uint32_t)(hash_word(++state) % limit);
}

static uint32_t random_text(struct profile *profile, const char *start) {
    static const char *const pieces[] = {"a",  "b",    "Q",      " ",          "<i>", "\"", ";",
                                         "\n", "\xff", "\u00e9", "\U0001f600", "&",   "\\"};
    char text[64];
    snprintf(text, sizeof text, "%s%s%sx", start, pieces[below(ARRAY_LEN(pieces))],
             pieces[below(ARRAY_LEN(pieces))]);
    return profile_add_text(profile, text);
}

static uint32_t random_frame(struct profile *profile) {
    struct profile_frame frame = {.kind = below(FRAME_DETAIL), .offset = -1};
    struct profile_function function = {
        random_text(profile, frame.kind == FRAME_MARKER ? "[lost: " : "f")};
    if (frame_kind_is_java(frame.kind)) {
        function.class_name = random_text(profile, "a/B");
        function.signature = frame.kind == FRAME_JAVA ? 0 : profile_add_text(profile, "()V");
        function.modifiers = (uint16_t)below(0x200);
        frame.line = below(300);
        frame.offset = (int32_t)below(200);
    } else if (frame.kind <= FRAME_JVM) {
        // Two builds of a library have one name.
        uint32_t build = below(2);
        struct profile_module module = {profile_add_text(profile, "libx.so"),
                                        profile_add_text(profile, "/opt/libx.so"),
                                        profile_add_text(profile, build ? "abcd" : "1234"),
                                        .start = 0x5000 + build * 0x100000,
                                        .end = 0x95000 + build * 0x100000,
                                        .start_offset = 0x1000};
        function.module = profile_add_module(profile, module);
        function.is_mangled = frame.kind != FRAME_JVM && below(2);
        frame.line = below(3);
        frame.file = frame.line ? random_text(profile, "src/") : 0;
        frame.offset = 0x1000 + (int32_t)below(0x8000);
    }
    frame.function = profile_add_function(profile, function);
    return profile_add_frame(profile, frame);
}

static void add_random_samples(struct profile *profile, int count) {
    static const char *const classes[] = {"byte[]", "a.B[][]", "java.util.concurrent.Lock",
                                          "a.B$$Lambda/0x01"};
    while (count-- > 0) {
        struct profile_sample sample = {profile->duration_ns += 1000 * (int64_t)below(9000),
                                        1 + below((uint32_t)profile->events.count), 1 + below(3)};
        sample.stack = below((uint32_t)profile->stacks.list.count + 1);
        if (sample.stack &&
            profile_frame(profile, profile_stack(profile, sample.stack)->frame)->kind ==
                FRAME_DETAIL)
            sample.stack = 0;
        for (uint32_t more = 1 + below(3); more > 0; more--)
            sample.stack = profile_add_stack(profile, sample.stack, random_frame(profile));
        if (sample.event >= 3 && sample.event <= 4 && below(4)) {
            uint32_t function = profile_add_function(
                profile, (struct profile_function){profile_add_text(profile, classes[below(4)])});
            sample.stack = profile_add_stack(
                profile, sample.stack,
                profile_add_frame(profile, (struct profile_frame){function, FRAME_DETAIL, 0, -1}));
        }
        for (uint32_t labels = below(3); labels > 0; labels--) {
            uint32_t key = random_text(profile, "k");
            sample.labels =
                profile_set_label(profile, sample.labels, key, random_text(profile, "v"));
        }
        sample.count = 1 + below(3);
        sample.weight = sample.count * profile_event(profile, sample.event)->interval +
                        (below(3) ? 0 : below(5000));
        profile_add_sample(profile, sample);
    }
}

static void make_profile(struct profile *profile, int seed) {
    static const char *const events[] = {"cpu",       "wall",       "alloc",   "lock",
                                         "nativemem", "nativelock", "trace:f", "cycles"};
    static const uint32_t units[] = {0, 0, UNIT_BYTES, 0, UNIT_BYTES, 0, 0, UNIT_EVENTS};
    state = (uint64_t)seed << 32;
    *profile =
        (struct profile){.keeps_timeline = true, .pid = 77, .start_epoch_ns = 1700000000000000000};
    profile->command = random_text(profile, "Main");
    for (size_t i = 0; i < (seed % 3 ? ARRAY_LEN(events) : 3); i++) {
        uint32_t name = profile_add_text(profile, events[i]);
        profile_add_event(profile, (struct profile_event){name, units[i], random_text(profile, "e"),
                                                          1000 + below(9000)});
    }
    for (int32_t tid = 1; tid <= 3; tid++) {
        uint32_t name = random_text(profile, "t");
        profile_add_thread(
            profile,
            (struct profile_thread){tid, name, tid > 1 ? random_text(profile, "j") : 0, tid - 1});
    }
    profile_add_note(profile, "a <note>\n");
    *profile_counter(profile, "jni", "a/B.c", "calls") = 5;
    add_random_samples(profile, 150);
}

static int compare_lines(const void *left, const void *right) {
    return strcmp(*(char *const *)left, *(char *const *)right);
}

// Sorts the lines, and frees the buffer.
static char *sorted(struct buffer *text) {
    VEC(char *) lines = {0};
    char *rest = (char *)buffer_text(text);
    for (char *line; (line = strsep(&rest, "\n"));)
        ck_assert(VEC_PUSH(&lines, line));
    if (lines.items)
        qsort(lines.items, lines.count, sizeof(char *), compare_lines);
    struct buffer result = {0};
    VEC_EACH (line, &lines)
        buffer_printf(&result, "%s\n", *line);
    VEC_DEINIT(&lines);
    buffer_deinit(text);
    return (char *)buffer_text(&result);
}

static void add_texts(struct buffer *out, const struct profile *profile, const uint32_t *texts,
                      size_t count) {
    for (size_t i = 0; i < count; i++)
        format_add_json(out, profile_text(profile, texts[i]));
}
#define ADD_TEXTS(...)                                                                             \
    add_texts(&out, profile, (uint32_t[]){__VA_ARGS__}, ARRAY_LEN(((uint32_t[]){__VA_ARGS__})))

// All that a profile holds, but for its times.
static char *describe_whole(const struct profile *profile) {
    struct buffer out = {0};
    ADD_TEXTS(profile->command, profile->notes.items[0]);
    buffer_printf(&out, "%d %" PRId64 " %" PRId64 "\n", profile->pid, profile->start_epoch_ns,
                  profile->duration_ns);
    VEC_EACH (counter, &profile->counters.list) {
        ADD_TEXTS(counter->group, counter->subject, counter->name);
        buffer_printf(&out, "%" PRId64 "\n", counter->value);
    }
    VEC_EACH (total, &profile->totals.list) {
        const struct profile_event *event = profile_event(profile, total->event);
        const struct profile_thread *thread = profile_thread(profile, total->thread);
        ADD_TEXTS(event->name, event->engine, thread->os_name, thread->java_name);
        buffer_printf(&out, "%u %u %" PRId64 " %d %" PRId64 " %" PRId64 " %" PRId64, total->event,
                      event->unit, event->interval, thread->tid, thread->java_id, total->count,
                      total->weight);
        for (uint32_t id = total->labels; id; id = profile_label(profile, id)->parent)
            ADD_TEXTS(profile_label(profile, id)->key, profile_label(profile, id)->value);
        for (uint32_t id = total->stack; id; id = profile_stack(profile, id)->parent) {
            const struct profile_frame *frame =
                profile_frame(profile, profile_stack(profile, id)->frame);
            const struct profile_function *function = profile_function(profile, frame->function);
            struct profile_module module = function->module
                                               ? *profile_module(profile, function->module)
                                               : (struct profile_module){0};
            ADD_TEXTS(function->name, function->class_name, function->signature, frame->file,
                      module.path, module.build_id);
            buffer_printf(&out, "%u %u %d %u %u %" PRIu64 " %" PRIu64, frame->kind, frame->line,
                          frame->offset, function->modifiers, function->is_mangled, module.start,
                          module.start_offset);
        }
        buffer_add_byte(&out, '\n');
    }
    return sorted(&out);
}

static char *describe_shown(const struct profile *profile, struct format_options options) {
    struct buffer out = {0};
    options.view.threads = options.view.vm_frames = true;
    ck_assert(collapsed_render(&out, profile, &options));
    return sorted(&out);
}

static void assert_same(char *found, char *expected) {
    size_t at = 0;
    while (found[at] && found[at] == expected[at])
        at++;
    ck_assert_msg(found[at] == expected[at], "found %.200s\nexpected %.200s",
                  found + at - MIN(at, 80U), expected + at - MIN(at, 80U));
    ck_assert_uint_gt(at, 100);
    free(found);
    free(expected);
}

static void read_descriptor(struct profile *profile, int fd) {
    char path[64];
    struct error error;
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    bool is_read = read_profile(profile, path, &error);
    ck_assert_msg(is_read, "%s", error.message);
}

static void pass_through(struct profile *copy, const struct profile *profile, const char *format) {
    AUTO_BUFFER struct buffer file = {0};
    AUTO_CLOSE int fd = memfd_create("profile", 0);
    ck_assert(format_by_name(format)->render(
        &file, profile, &(struct format_options){.view = {.threads = true, .vm_frames = true}}));
    ck_assert(buffer_write(&file, fd));
    read_descriptor(copy, fd);
}

START_TEST(jfr_loses_nothing) {
    AUTO_PROFILE struct profile profile = {0};
    AUTO_PROFILE struct profile copy = {.keeps_timeline = true};
    make_profile(&profile, _i);
    pass_through(&copy, &profile, "jfr");
    assert_same(describe_whole(&copy), describe_whole(&profile));
    ck_assert_int_eq(copy.timeline.items[copy.timeline.count - 1].time_ns, profile.duration_ns);
}
END_TEST

// Returns the number of flushes, whose ends and sample counts it records.
static size_t write_in_flushes(struct profile *profile, int fd, off_t ends[8], int64_t samples[8]) {
    struct jfr_writer writer = {0};
    for (size_t flush = 0; flush < 8; flush++) {
        if (flush > 0)
            add_random_samples(profile, 10);
        *profile_counter(profile, "jni", "a/B.c", "calls") += 7;
        ck_assert(jfr_writer_flush(&writer, fd, profile, flush % 2));
        profile->timeline.count = 0;
        ends[flush] = (off_t)writer.size;
        samples[flush] = 0;
        VEC_EACH (total, &profile->totals.list)
            samples[flush] += total->count;
        if (below(3) == 0)
            jfr_writer_end_chunk(&writer, profile);
    }
    jfr_writer_deinit(&writer);
    return 8;
}

START_TEST(jfr_in_flushes_and_chunks_loses_nothing_but_its_torn_end) {
    AUTO_PROFILE struct profile profile = {0};
    AUTO_PROFILE struct profile copy = {0};
    AUTO_CLOSE int fd = memfd_create("profile", 0);
    off_t ends[8];
    int64_t samples[8];
    make_profile(&profile, _i);
    size_t flush = write_in_flushes(&profile, fd, ends, samples) - 1;
    read_descriptor(&copy, fd);
    assert_same(describe_whole(&copy), describe_whole(&profile));
    for (; flush > 0; flush--) {
        AUTO_PROFILE struct profile torn = {0};
        ck_assert_int_eq(ftruncate(fd, ends[flush - 1] + 1 +
                                           below((uint32_t)(ends[flush] - ends[flush - 1] - 1))),
                         0);
        read_descriptor(&torn, fd);
        int64_t found = 0;
        VEC_EACH (total, &torn.totals.list)
            found += total->count;
        ck_assert_int_ge(found, samples[flush - 1]);
        ck_assert_int_le(found, samples[flush]);
        ck_assert_ptr_nonnull(
            strstr(profile_text(&torn, torn.notes.items[torn.notes.count - 1]), "torn"));
    }
}
END_TEST

// There are more of them than ids of one byte, and they get those in the middle of a chunk.
START_TEST(jfr_keeps_the_methods_that_it_renumbers) {
    AUTO_PROFILE struct profile profile = {0};
    AUTO_PROFILE struct profile copy = {0};
    AUTO_CLOSE int fd = memfd_create("profile", 0);
    struct jfr_writer writer = {0};
    make_profile(&profile, _i);
    uint32_t trunk = 0;
    for (int i = 0; i < 200; i++)
        trunk = profile_add_stack(&profile, trunk, random_frame(&profile));
    for (int chunk = 0; chunk < 3; chunk++) {
        for (int i = 0; i < 400; i++)
            profile_add_sample(
                &profile, (struct profile_sample){
                              profile.duration_ns += 1000, 1, 1,
                              .stack = profile_add_stack(&profile, trunk, random_frame(&profile)),
                              1, profile_event(&profile, 1)->interval});
        ck_assert(jfr_writer_flush(&writer, fd, &profile, true));
        profile.timeline.count = 0;
        jfr_writer_end_chunk(&writer, &profile);
    }
    ck_assert_uint_eq(writer.samples.constants.short_id_count, 127);
    jfr_writer_deinit(&writer);
    read_descriptor(&copy, fd);
    assert_same(describe_whole(&copy), describe_whole(&profile));
}
END_TEST

START_TEST(pprof_keeps_events_threads_labels_and_lines) {
    AUTO_PROFILE struct profile profile = {0};
    AUTO_PROFILE struct profile copy = {0};
    make_profile(&profile, _i);
    pass_through(&copy, &profile, "pprof");
    ck_assert_uint_eq(copy.events.count, profile.events.count);
    for (uint32_t i = 0; i < 2 * profile.events.count; i++) {
        const char *event = profile_text(&profile, profile.events.items[i / 2].name);
        struct format_options options = {
            .view = {.event = event, .label_roots = {{"*"}, 1}, .style.lines = true},
            .total = i % 2};
        ck_assert_uint_eq(copy.events.items[i / 2].unit, profile.events.items[i / 2].unit);
        assert_same(describe_shown(&copy, options), describe_shown(&profile, options));
    }
}
END_TEST

START_TEST(collapsed_comes_back_the_same) {
    AUTO_PROFILE struct profile profile = {0};
    AUTO_PROFILE struct profile copy = {0};
    make_profile(&profile, _i);
    pass_through(&copy, &profile, "collapsed");
    assert_same(describe_shown(&copy, (struct format_options){0}),
                describe_shown(&profile, (struct format_options){0}));
}
END_TEST

START_TEST(perf_script_gives_the_stacks_that_were_printed) {
    static const char *const commands[] = {"dd", "C2 CompilerThre", "pool 7", "12", "kworker/0:1"};
    static const char *const symbols[] = {"add", "a::b<c, d>::operator()", "f(int) const", "face",
                                          "operator+"};
    AUTO_BUFFER struct buffer script = {0};
    AUTO_BUFFER struct buffer collapsed = {0};
    state = (uint64_t)_i << 32;
    for (int sample = 0; sample < 60; sample++) {
        uint32_t tid = below(ARRAY_LEN(commands));
        buffer_printf(&script, "%*s %s%u %s %d.%06d: %s cycles:u: \n", _i & 1 ? 16 : 0,
                      commands[tid], _i & 2 ? "9/" : "", tid + 1, _i & 4 ? "[003]" : "", 5 + sample,
                      17, _i & 8 ? "" : "1000");
        uint32_t frames[5];
        uint32_t depth = 1 + below(5);
        for (uint32_t i = 0; i < depth; i++) {
            frames[i] = below(ARRAY_LEN(symbols));
            buffer_printf(&script, "\t%16x %s+0x1f (/opt/a b/libx.so)\n", below(99999),
                          symbols[frames[i]]);
        }
        buffer_add_byte(&script, '\n');
        buffer_printf(&collapsed, "[%s tid=%u]", commands[tid], tid + 1);
        while (depth-- > 0)
            buffer_printf(&collapsed, ";%s", symbols[frames[depth]]);
        buffer_add_text(&collapsed, " 1\n");
    }
    AUTO_PROFILE struct profile found = {0};
    AUTO_PROFILE struct profile expected = {0};
    struct error error;
    ck_assert(read_profile_bytes(&found, script.data, script.size, &error));
    ck_assert(read_profile_bytes(&expected, collapsed.data, collapsed.size, &error));
    assert_same(describe_shown(&found, (struct format_options){0}),
                describe_shown(&expected, (struct format_options){0}));
    ck_assert_int_eq(found.duration_ns, 59000000000);
}
END_TEST

START_TEST(merging_keeps_the_time_of_day_in_either_order) {
    AUTO_PROFILE struct profile early = {0};
    AUTO_PROFILE struct profile late = {0};
    AUTO_PROFILE struct profile sum = {.keeps_timeline = true};
    make_profile(&early, 1);
    make_profile(&late, 2);
    late.start_epoch_ns += 60000000007;
    const struct profile *order[] = {_i ? &late : &early, _i ? &early : &late};
    for (size_t i = 0, at = 0; i < 2; at += order[i++]->timeline.count) {
        merge_add(&sum, order[i], &(struct merge_options){.follows_clock = true});
        ck_assert_int_eq(sum.start_epoch_ns + sum.timeline.items[at].time_ns,
                         order[i]->start_epoch_ns + order[i]->timeline.items[0].time_ns);
    }
    ck_assert_int_eq(sum.start_epoch_ns + sum.timeline.items[0].time_ns,
                     order[0]->start_epoch_ns + order[0]->timeline.items[0].time_ns);
    ck_assert_int_eq(sum.start_epoch_ns + sum.duration_ns, late.start_epoch_ns + late.duration_ns);
    ck_assert_int_eq(*profile_counter(&sum, "jni", "a/B.c", "calls"), 10);
    VEC_EACH (moment, &sum.moments)
        ck_assert_uint_lt(moment->slot, PROFILE_SLOTS);
}
END_TEST

SUITE("readers") {
    tcase_add_loop_test(tests, jfr_loses_nothing, 0, SEEDS);
    tcase_add_loop_test(tests, jfr_in_flushes_and_chunks_loses_nothing_but_its_torn_end, 0, SEEDS);
    tcase_add_test(tests, jfr_keeps_the_methods_that_it_renumbers);
    tcase_add_loop_test(tests, pprof_keeps_events_threads_labels_and_lines, 0, SEEDS);
    tcase_add_loop_test(tests, collapsed_comes_back_the_same, 0, SEEDS);
    tcase_add_loop_test(tests, perf_script_gives_the_stacks_that_were_printed, 0, 16);
    tcase_add_loop_test(tests, merging_keeps_the_time_of_day_in_either_order, 0, 2);
}
