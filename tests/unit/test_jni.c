#include "agent/hotspot/jni_held.h"
#include "agent/profile/jni_report.h"
#include "native/base/hash.h"
#include "tests/unit/unit.h"

START_TEST(held_things_are_found_until_taken) {
    static char things[5000];
    static bool is_held[ARRAY_LEN(things)];
    for (uint64_t step = 0; step < 200000; step++) {
        size_t at = hash_word(step) % ARRAY_LEN(things);
        int64_t number = -1;
        bool was_held = jni_held_take(&things[at], &number);
        if (was_held != is_held[at] || (was_held && number != (int64_t)at))
            ck_abort_msg("step %d", (int)step);
        is_held[at] = !was_held && jni_held_put(&things[at], (int64_t)at);
    }
    ck_assert(!jni_held_overflowed());
    jni_held_clear();
    for (size_t at = 0; at < ARRAY_LEN(things); at++)
        ck_assert(!jni_held_take(&things[at], &(int64_t){0}));
}
END_TEST

// A frame is a letter for its kind, and its name. `M` is a native method.
static void add_stack(struct profile *profile, const char *frames, int64_t count) {
    static const enum frame_kind kinds[] = {FRAME_C2,  FRAME_C2,     FRAME_NATIVE,
                                            FRAME_JVM, FRAME_KERNEL, FRAME_MARKER};
    static const char letters[] = "JMNVKG";
    struct profile_sample sample = {
        .event = 1, .thread = 1, .count = count, .weight = count * 1000000};
    AUTO_FREE char *text = strdup(frames);
    for (char *rest = text, *frame; (frame = strsep(&rest, ";"));) {
        struct profile_function function = {.name = profile_add_text(profile, frame + 1)};
        function.class_name =
            profile_add_text(profile, strcmp(frame, "Marraycopy") ? "A" : "java/lang/System");
        function.modifiers = *frame == 'M' ? 0x100 : 0;
        struct profile_frame made = {profile_add_function(profile, function),
                                     kinds[strchr(letters, *frame) - letters]};
        sample.stack = profile_add_stack(profile, sample.stack, profile_add_frame(profile, made));
    }
    profile_add_sample(profile, sample);
}

static void start_profile(struct profile *profile) {
    profile_add_event(profile, (struct profile_event){profile_add_text(profile, "cpu")});
    profile_add_thread(profile, (struct profile_thread){1});
}

static const struct {
    const char *frames;
    enum jni_measure part;
} stacks[] = {
    {"Jmain;Mf", JNI_IN_TRANSITION},
    {"Mf;Kinterrupt", JNI_IN_TRANSITION},
    {"Mf;VJavaThread::check_special_condition_for_native_trans;Nfutex", JNI_IN_TRANSITION},
    {"Mf;Nf;Nwrite;Ksys_write", JNI_IN_NATIVE},
    {"Mf;Nf;VJVM_NanoTime;Vos::javaTimeNanos", JNI_IN_NATIVE},
    {"Mf;G[broken: no unwind data];Ng", JNI_IN_NATIVE},
    {"G[java only];Jmain;Mf", JNI_IN_NATIVE},
    {"Mf;Nf;Vlibjvm.so+0x10;Nmemcpy", JNI_IN_FUNCTIONS},
    {"Mf;Vjni_NewStringUTF", JNI_IN_FUNCTIONS},
    {"Mf;Nf;Nstraddle_jni_FindClass;Vjni_FindClass", JNI_IN_FUNCTIONS},
    {"Mf;Nf;Nstraddle_jni_NewGlobalRef;Npthread_mutex_lock", JNI_IN_COUNTING},
    {"Mf;Nf;Nstraddle_jni_FindClass;Nstraddle_jni_ask_method;Vjvmti_GetFrameLocation",
     JNI_IN_COUNTING},
    {"Mf;Nf;Vjni_CallVoidMethod;Jback;Marraycopy", JNI_IN_UPCALLS},
    {"Mf;Nf;Vjni_CallVoidMethod;Jback;Mf;Nf", JNI_IN_NATIVE},
};

START_TEST(a_sample_counts_in_one_part) {
    AUTO_PROFILE struct profile profile = {0};
    AUTO_JNI_REPORT struct jni_report report = {0};
    start_profile(&profile);
    add_stack(&profile, stacks[_i].frames, 1);
    ck_assert(jni_report_init(&report, &profile, NULL));
    ck_assert_uint_eq(report.methods.count, 1);
    for (enum jni_measure part = 0; part < JNI_MEASURE_COUNT; part++)
        ck_assert_int_eq(report.methods.items->values[part], part == stacks[_i].part ? 1000000 : 0);
}
END_TEST

START_TEST(a_chatty_call_is_put_in_words) {
    AUTO_PROFILE struct profile profile = {0};
    AUTO_JNI_REPORT struct jni_report report = {0};
    start_profile(&profile);
    add_stack(&profile, "Mf", 95);
    add_stack(&profile, "Mf;Nf", 61);
    add_stack(&profile, "Mslow;Nslow", 5000);
    *profile_counter(&profile, "jni", "A.f", "calls") = 4100000;
    *profile_counter(&profile, "jni", "A.slow", "calls") = 200000;
    ck_assert(jni_report_init(&report, &profile, NULL));
    ck_assert_uint_eq(report.findings.count, 1);
    ck_assert_str_eq(
        jni_report_text(&report, report.findings.items->text),
        "A.f: 4.1 million calls of 38 ns each, 61% of it transition. Do more in each call.");
}
END_TEST

SUITE("jni") {
    tcase_add_test(tests, held_things_are_found_until_taken);
    tcase_add_loop_test(tests, a_sample_counts_in_one_part, 0, ARRAY_LEN(stacks));
    tcase_add_test(tests, a_chatty_call_is_put_in_words);
}
