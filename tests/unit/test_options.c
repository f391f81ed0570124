#include "tests/unit/unit.h"

#include "agent/options/options.h"
#include "native/base/clock.h"

static struct options options;
static struct error error;

static void teardown(void) {
    options_deinit(&options);
}

static const struct {
    const char *text;
    int64_t interval_ns;
    int64_t timeout_ns;
} times[] = {
    {"", 10 * NS_PER_MS, 0},
    {"interval=500000,timeout=30", 500 * NS_PER_US, 30 * NS_PER_S},
    {"INTERVAL=2m,Timeout=2m", 2 * NS_PER_MS, 120 * NS_PER_S},
    {",,interval=0.25ms,,timeout=1.5h,", 250 * NS_PER_US, 5400 * NS_PER_S},
    {"interval=1s,timeout=1d", NS_PER_S, 86400 * NS_PER_S},
    {"interval=10", 100 * NS_PER_US, 0},
};

START_TEST(reads_times) {
    ck_assert(options_parse(&options, times[_i].text, &error));
    ck_assert_int_eq(options.events.requests[0].interval, times[_i].interval_ns);
    ck_assert_int_eq(options.timeout_ns, times[_i].timeout_ns);
}
END_TEST

START_TEST(time_of_day_is_within_a_day) {
    char text[32];
    time_t later = time(NULL) + 7200;
    setenv("TZ", "UTC", 1);
    strftime(text, sizeof text, "timeout=%H:%M:%S", gmtime(&later));
    ck_assert(options_parse(&options, text, &error));
    ck_assert_int_le(options.timeout_ns, 7200 * NS_PER_S);
    ck_assert_int_gt(options.timeout_ns, 7000 * NS_PER_S);
}
END_TEST

static const char *const errors[][2] = {
    {"interval=0", "bad value in interval=0: give a time above zero"},
    {"interval=-1ms", "bad value in interval=-1ms"},
    {"interval=10kb", "bad value in interval=10kb"},
    {"interval=99999999999999999999999s", "bad value in interval="},
    {"timeout=25:00", "bad value in timeout=25:00"},
    {"timeout=1:2:3:4", "bad value in timeout=1:2:3:4"},
    {"jstackdepth=65537", "bad value in jstackdepth=65537: give a whole number from 1 to 65536"},
    {"walker=fast", "bad value in walker=fast: give one of auto|asgct|vm"},
    {"signal=11", "bad value in signal=11: the process needs that signal"},
    {"debugdir=/no/such/folder", "bad value in debugdir=/no/such/folder: No such file"},
    {"minwidth=101", "bad value in minwidth=101"},
    {"flat=x", "bad value in flat=x"},
    {"file", "option 'file' needs a value: file=PATH"},
    {"threads=no", "option 'threads' takes no value"},
    {"walker=x,interval=y", "bad value in walker=x"},
};

START_TEST(names_the_cause_of_an_error) {
    ck_assert(!options_parse(&options, errors[_i][0], &error));
    ck_assert_msg(strncmp(error.message, errors[_i][1], strlen(errors[_i][1])) == 0, "%s",
                  error.message);
}
END_TEST

static const char *const warnings[][2] = {
    {"evnet=cpu", "did you mean 'event'?"},
    {"FIEL=x", "did you mean 'file'?"},
    {"colapsed", "did you mean 'collapsed'?"},
    {"event=cpu,ttsp", "option 'ttsp' is not supported"},
    {"start,wakers", "'wakers' does nothing without 'nativelock'"},
    {"framebuf=100", "option 'framebuf' is not supported"},
    {"signal=27/26", "signal=27/26 ends the process if"},
    {"signal=40", "signal=40 is ignored"},
};

START_TEST(warns_and_goes_on) {
    ck_assert(options_parse(&options, warnings[_i][0], &error));
    ck_assert_ptr_nonnull(strstr(buffer_text(&options.warnings), warnings[_i][1]));
}
END_TEST

START_TEST(reads_the_rest) {
    ck_assert(options_parse(
        &options, "start,ctimer,flat=5,title=a=b,file=x,file=y,include=a*,include=*b,quiet",
        &error));
    ck_assert_uint_eq(options.warnings.size, 0);
    ck_assert(options.action == ACTION_START && options.events.uses_timers &&
              options.log_level == LOG_WARN);
    ck_assert(options.output.flat == 5 && options.output.traces == 0);
    ck_assert_str_eq(options.format->name, "text");
    ck_assert_str_eq(options.output.title, "a=b");
    ck_assert_str_eq(options.files[1], "y");
    ck_assert_str_eq(options.output.view.include.items[1], "*b");
}
END_TEST

static const char *const events[][2] = {
    {"", "cpu=10000000 "},
    {"alloc", "alloc=524288 "},
    {"event=alloc,interval=2m", "alloc=2097152 "},
    {"interval=5ms,event=wall,alloc=2m,lock=10ms", "wall=5000000 alloc=2097152 lock=10000000 "},
    {"lock=0,event=cpu,interval=1ms,lock", "lock=0 cpu=1000000 "},
    {"jni", "jni=0 cpu=10000000 "},
    {"event=page-faults,interval=3,context-switches", "page-faults=3 context-switches=1 "},
    {"trace=a::b:1ms,trace=a::c,trace=f<x\x1fy>", "a::b=1000000 a::c=0 f<x,y>=0 "},
};

START_TEST(reads_events) {
    AUTO_BUFFER struct buffer found = {0};
    ck_assert(options_parse(&options, events[_i][0], &error));
    for (size_t i = 0; i < options.events.count; i++)
        buffer_printf(&found, "%s=%lld ", options.events.requests[i].name,
                      (long long)options.events.requests[i].interval);
    ck_assert_str_eq(buffer_text(&found), events[_i][1]);
}
END_TEST

SUITE("options") {
    tcase_add_loop_test(tests, reads_events, 0, ARRAY_LEN(events));
    tcase_add_checked_fixture(tests, NULL, teardown);
    tcase_add_loop_test(tests, reads_times, 0, ARRAY_LEN(times));
    tcase_add_test(tests, time_of_day_is_within_a_day);
    tcase_add_loop_test(tests, names_the_cause_of_an_error, 0, ARRAY_LEN(errors));
    tcase_add_loop_test(tests, warns_and_goes_on, 0, ARRAY_LEN(warnings));
    tcase_add_test(tests, reads_the_rest);
}
