// Uses the C API: as a program without a JVM, and as a JNI library in a JVM without the agent.
#include <jni.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../../include/straddle.h"
#include "../native/work.h"

#define CHECK(condition)                                                                           \
    ((condition) ? (void)0 : (printf("FAILED: %s: %s\n", #condition, straddle_error()), exit(1)))

static FRAME void before_start(void) {
    spin_for(20000000);
}

static FRAME void while_recording(void) {
    spin_for(100000000);
}

static FRAME void after_stop(void) {
    spin_for(20000000);
}

static FRAME void record(void) {
    before_start();
    CHECK(straddle_set_label("phase", "one") == STRADDLE_OK);
    CHECK(straddle_start("interval=1ms,file=out.jfr") == STRADDLE_OK);
    while_recording();
    CHECK(straddle_dump("file=early.collapsed") == STRADDLE_OK);
    CHECK(straddle_sample_count() > 50);
    straddle_clear_labels();
    CHECK(straddle_stop("file=out.collapsed") == STRADDLE_OK);
    after_stop();
}

static void check_failures(void) {
    char *reply = "untouched";
    size_t size = 1;
    CHECK(strcmp(straddle_error(), "") == 0);
    CHECK(straddle_stop(NULL) == STRADDLE_WRONG_STATE);
    CHECK(strcmp(straddle_error(), "Profiler is not active") == 0);
    CHECK(straddle_execute("start,interval=soon", &reply, &size) == STRADDLE_BAD_ARGUMENT);
    CHECK(!reply && size == 0 && strstr(straddle_error(), "interval=soon"));
    CHECK(straddle_start("file=.") == STRADDLE_FILE_ERROR);
    CHECK(straddle_set_label("", "value") == STRADDLE_BAD_ARGUMENT);
    for (const char *const *event = (const char *const[]){"alloc", "lock", "jfrsync", NULL}; *event;
         event++)
        CHECK(straddle_start(*event) == STRADDLE_FAILED && strstr(straddle_error(), "needs a JVM"));
}

JNIEXPORT void JNICALL Java_ApiUser_recordNatively(JNIEnv *env, jclass class) {
    record();
}

JNIEXPORT void JNICALL Java_ApiUser_recordWhileThrowing(JNIEnv *env, jclass class) {
    (*env)->ThrowNew(env, (*env)->FindClass(env, "java/lang/ArithmeticException"), "on its way");
    CHECK(straddle_start("event=cpu,lock") == STRADDLE_OK);
    CHECK(straddle_stop("file=out.collapsed") == STRADDLE_OK);
}

int main(void) {
    check_failures();
    record();
    char *reply;
    size_t size;
    CHECK(straddle_execute("collapsed", &reply, &size) == STRADDLE_OK && strlen(reply) == size);
    fputs(reply, stdout);
    free(reply);
    return 0;
}
