// From a profile to what the user sees, by way of collapsed stacks.
#include "tests/unit/unit.h"

#include "agent/options/options.h"

// A frame is a letter for its kind and then its name; a Java one is `Class.method`.
static uint32_t add_frame(struct profile *profile, char *text) {
    static const char letters[] = "012ijnNvskmd";
    bool is_system = *text == 'c';
    enum frame_kind kind =
        is_system ? FRAME_NATIVE : (enum frame_kind)(strchr(letters, *text) - letters);
    struct profile_function function = {0};
    char *name = text + 1;
    if (frame_kind_is_java(kind)) {
        name = strrchr(text, '.');
        *name++ = '\0';
        function.class_name = profile_add_text(profile, text + 1);
        function.signature = profile_add_text(profile, "(La/B;)V");
    } else if (kind == FRAME_NATIVE) {
        function.module = profile_add_module(
            profile, (struct profile_module){.name = profile_add_text(profile, "libx.so"),
                                             .is_system = is_system});
    }
    function.name = profile_add_text(profile, name);
    return profile_add_frame(profile,
                             (struct profile_frame){profile_add_function(profile, function), kind,
                                                    frame_kind_is_java(kind) ? 7 : 0, -1});
}

// Stacks stand between commas, and have one sample each. The label `k` counts them.
static void add_stacks(struct profile *profile, const char *description) {
    AUTO_FREE char *text = strdup(description);
    uint32_t thread = profile_add_thread(
        profile, (struct profile_thread){.tid = 5, .os_name = profile_add_text(profile, "worker")});
    uint32_t event =
        profile_add_event(profile, (struct profile_event){.name = profile_add_text(profile, "cpu"),
                                                          .interval = 1000});
    uint32_t all = profile_add_text(profile, "all");
    uint32_t shared = profile_set_label(profile, 0, all, profile_add_text(profile, "yes"));
    uint32_t key = profile_add_text(profile, "k");
    for (char *rest = text, *frames; (frames = strsep(&rest, ","));) {
        uint32_t stack = 0;
        char value[] = {'v', (char)('0' + profile->totals.list.count), '\0'};
        uint32_t labels = profile_set_label(profile, shared, key, profile_add_text(profile, value));
        for (char *frame; (frame = strsep(&frames, " "));)
            stack = profile_add_stack(profile, stack, add_frame(profile, frame));
        profile_add_sample(profile,
                           (struct profile_sample){0, event, thread, labels, stack, 1, 1000});
    }
}

#define CALL "vJavaCalls::call_helper scall_stub "

static const char *const views[][3] = {
    {"", "cclone vthread_entry " CALL "0T.run", "T.run 1\n"},
    {"vmframes", "cclone " CALL "0T.run", "clone;JavaCalls::call_helper;call_stub;T.run 1\n"},
    {"", "cclone nworker vjni_CallVoidMethod vjni_invoke " CALL "0T.up",
     "clone;worker;jni_CallVoidMethod;T.up 1\n"},
    {"", "0T.f nJava_f vjni_CallVoidMethod vjni_invoke scall_stub",
     "T.f;Java_f;jni_CallVoidMethod;jni_invoke;call_stub 1\n"},
    {"", "0T.f vresolve vload_class " CALL "0L.load", "T.f;resolve;load_class;L.load 1\n"},
    {"", "m[broken] vx " CALL "0T.f", "[broken];x;T.f 1\n"},
    {"", "nwait d[woken] cclone " CALL "0T.run", "wait;[woken];T.run 1\n"},
    {"", "cclone vgc_work", "clone;gc_work 1\n"},
    {"cstack=no", "0T.f nx m[broken] 0T.g ky,cclone vgc", "T.f;[broken];T.g 1\nclone;gc 1\n"},
    {"", "0T.f,1T.f,2T.f,iT.f", "T.f 4\n"},
    {"ann", "0T.f 1T.f 2T.f iT.f nx ky", "T.f_[0];T.f_[1];T.f_[j];T.f_[i];x;y_[k] 1\n"},
    {"dot,sig,lines", "2a/b/T.f", "a.b.T.f(La/B|)V:7 1\n"},
    {"simple,norm", "2a/T$$Lambda$12+0x0008.run 2a/Form+0x01.call", "T$$Lambda.run;Form.call 1\n"},
    {"lib,threads,total", "nx nlibx.so+0x10", "[worker tid=5];libx.so`x;libx.so+0x10 1000\n"},
    {"", "0T.f dbyte[]", "T.f;byte[]_[i] 1\n"},
    {"norm",
     "2jdk/proxy2/$Proxy12.f 2r/GeneratedMethodAccessor7.f 2LambdaForm$MH/0x01.f "
     "2a/T$$EnhancerByCGLIB$$9f.f 2a/Sha256.f",
     "jdk/proxy/$Proxy.f;r/GeneratedMethodAccessor.f;LambdaForm$MH.f;a/T$$EnhancerByCGLIB.f;a/"
     "Sha256.f 1\n"},
    {"label=k=v1", "na,nb,nc", "b 1\n"},
    {"label=k=v1,label=k=*2,label=all=yes", "na,nb,nc", "b 1\nc 1\n"},
    {"label=k=v1,label=other=*", "na,nb", ""},
    {"by=k,threads,exclude=[k=v0]", "na,nb", "[k=v1];[worker tid=5];b 1\n"},
    {"by=*", "na", "[all=yes];[k=v0];a 1\n"},
    {"reverse", "na nb nc", "c;b;a 1\n"},
    {"include=*b*,exclude=abc", "nabc,nxbx,nx,nb nabc", "xbx 1\n"},
    {"include=a.T.*,include=*z,ann", "2a/T.f,nyz,nzy", "a/T.f_[j] 1\nyz 1\n"},
    {"", "n[u8;4]\r\n\xff", "[u8|4]  \xef\xbf\xbd 1\n"},
};

START_TEST(shows_what_was_asked_for) {
    struct profile profile = {0};
    struct options options;
    struct error error;
    AUTO_BUFFER struct buffer out = {0};
    add_stacks(&profile, views[_i][1]);
    ck_assert(options_parse(&options, views[_i][0], &error));
    ck_assert(collapsed_render(&out, &profile, &options.output));
    ck_assert_str_eq(buffer_text(&out), views[_i][2]);
    options_deinit(&options);
    profile_deinit(&profile);
}
END_TEST

START_TEST(stack_counts_under_the_marker_nearest_its_leaf) {
    struct profile profile = {0};
    AUTO_BUFFER struct buffer out = {0};
    add_stacks(&profile, "na,m[far] nb m[near],m[near],m[far] nb");
    ck_assert(text_render(&out, &profile, &(struct format_options){0}));
    ck_assert_ptr_nonnull(strstr(buffer_text(&out), "Total samples       : 4\n"
                                                    "Whole stacks        : 1 (25.00%)\n"
                                                    "[near]              : 2 (50.00%)\n"
                                                    "[far]               : 1 (25.00%)\n"));
    profile_deinit(&profile);
}
END_TEST

START_TEST(text_holds_every_event_and_the_counters) {
    AUTO_PROFILE struct profile profile = {0};
    AUTO_BUFFER struct buffer out = {0};
    add_stacks(&profile, "na");
    uint32_t alloc = profile_add_event(
        &profile, (struct profile_event){profile_add_text(&profile, "alloc"), UNIT_BYTES, 0, 1024});
    profile_add_sample(&profile, (struct profile_sample){0, alloc, 1, 0, 1, 2, 4096});
    *profile_counter(&profile, "trace", "f", "calls") = 5;
    *profile_counter(&profile, "jni", "T.g", "upcalls") = 9;
    *profile_counter(&profile, "trace", "f", "under_4096_ns") = 1;
    *profile_counter(&profile, "trace", "f", "total_ns") = 7000;
    *profile_counter(&profile, "trace", "f", "under_1024_ns") = 4;
    ck_assert(text_render(&out, &profile, &(struct format_options){.flat = 9, .traces = 9}));
    const char *parts[] = {
        "--- 1000 ns (100.00%), 1 sample\n", ": alloc every 1.00 KiB\n",
        "--- 4096 bytes (100.00%), 2 samples\n",
        "--- Latency of f\n  5 calls, 7.00 us in all, 1.40 us on average\n"
        "       under       calls   so far\n"
        "     1.02 us           4   80.00%  ########################################\n"
        "     2.05 us           0   80.00%\n"
        "     4.10 us           1  100.00%  ##########\n",
        "--- jni: T.g\n           9  upcalls\n"};
    for (size_t i = 0; i < ARRAY_LEN(parts); i++)
        ck_assert_msg(strstr(buffer_text(&out), parts[i]), "no %s in %s", parts[i],
                      buffer_text(&out));
}
END_TEST

SUITE("views") {
    tcase_add_test(tests, text_holds_every_event_and_the_counters);
    tcase_add_loop_test(tests, shows_what_was_asked_for, 0, ARRAY_LEN(views));
    tcase_add_test(tests, stack_counts_under_the_marker_nearest_its_leaf);
}
