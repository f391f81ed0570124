#include "agent/hotspot/flight_recorder.h"

#include <string.h>

#include "agent/hotspot/java_calls.h"
#include "native/base/clock.h"

#define STRING "Ljava/lang/String;"
#define PATH "Ljava/nio/file/Path;"
#define CONFIGURATION "Ljdk/jfr/Configuration;"
#define LONGEST_WRITE_NS (10 * NS_PER_S)

static jstring string_of(JNIEnv *env, const char *text) {
    return java_string_new(env, text, strlen(text));
}

static jobject path_of(JNIEnv *env, const char *text) {
    jobject file =
        java_call_static(env, "java/io/File", "<init>", "(" STRING ")V", string_of(env, text));
    return java_call(env, file, "toPath", "()" PATH);
}

// `verb` is `enable` or `disable`.
static void set_event(JNIEnv *env, jobject recording, const char *verb, const char *name,
                      size_t size) {
    if ((*env)->ExceptionCheck(env) || (*env)->PushLocalFrame(env, 16) != JNI_OK)
        return;
    java_call(env, recording, verb, "(" STRING ")Ljdk/jfr/EventSettings;",
              java_string_new(env, name, size));
    (*env)->PopLocalFrame(env, NULL);
}

static jobject create(JNIEnv *env, const char *settings) {
    if (settings[0] == '+') {
        jobject recording = java_call_static(env, "jdk/jfr/Recording", "<init>", "()V");
        for (const char *name = settings; *name++; name += strcspn(name, "+"))
            set_event(env, recording, "enable", name, strcspn(name, "+"));
        return recording;
    }
    jobject configuration =
        strpbrk(settings, "./")
            ? java_call_static(env, "jdk/jfr/Configuration", "create", "(" PATH ")" CONFIGURATION,
                               path_of(env, settings))
            : java_call_static(env, "jdk/jfr/Configuration", "getConfiguration",
                               "(" STRING ")" CONFIGURATION, string_of(env, settings));
    return java_call_static(env, "jdk/jfr/Recording", "<init>", "(" CONFIGURATION ")V",
                            configuration);
}

jobject flight_recorder_start(JNIEnv *env, const char *settings, const char *const *without,
                              const char *path, struct error *error) {
    AUTO_BUFFER struct buffer cause = {0};
    (*env)->FindClass(env, "jdk/jfr/Recording");
    if (java_catch(env, &cause)) {
        error_set(error, "jfrsync needs the JDK's recorder, the module jdk.jfr, which this JVM "
                         "has not loaded");
        return NULL;
    }
    jobject recording = create(env, settings);
    for (; *without; without++)
        set_event(env, recording, "disable", *without, strlen(*without));
    java_call(env, recording, "setName", "(" STRING ")V", string_of(env, "straddle"));
    java_call(env, recording, "setDestination", "(" PATH ")V", path_of(env, path));
    java_call(env, recording, "setDumpOnExit", "(Z)V", JNI_TRUE);
    java_call(env, recording, "start", "()V");
    jobject kept = java_catch(env, &cause) ? NULL : (*env)->NewGlobalRef(env, recording);
    if (kept)
        return kept;
    java_call(env, recording, "close", "()V");
    (*env)->ExceptionClear(env);
    error_set(error,
              "cannot start the JDK's recorder with jfrsync=%.200s: %.500s; give default, profile, "
              "a .jfc file, or +Event+Event",
              settings, buffer_text(&cause));
    return NULL;
}

static bool is_in_state(JNIEnv *env, jobject recording, const char *name) {
    AUTO_BUFFER struct buffer text = {0};
    if ((*env)->PushLocalFrame(env, 16) == JNI_OK) {
        jobject state = java_call(env, recording, "getState", "()Ljdk/jfr/RecordingState;");
        jstring string = java_call(env, state, "name", "()" STRING);
        if (string)
            java_string_read(env, string, &text);
        (*env)->PopLocalFrame(env, NULL);
    }
    (*env)->ExceptionClear(env);
    return strcmp(buffer_text(&text), name) == 0;
}

bool flight_recorder_stop(JNIEnv *env, jobject recording, struct error *error) {
    AUTO_BUFFER struct buffer cause = {0};
    bool is_ours_to_stop = is_in_state(env, recording, "RUNNING");
    if (is_ours_to_stop)
        java_call(env, recording, "stop", "()Z");
    // The shutdown hook, or jcmd, may have stopped it, and be writing still. It is closed after.
    if (java_catch(env, &cause) || !is_ours_to_stop)
        for (int64_t end_ns = clock_ns(CLOCK_MONOTONIC) + LONGEST_WRITE_NS;
             is_in_state(env, recording, "STOPPED") && clock_ns(CLOCK_MONOTONIC) < end_ns;)
            usleep(10000);
    bool is_closed = is_in_state(env, recording, "CLOSED");
    if (!is_closed)
        java_call(env, recording, "close", "()V");
    java_catch(env, &cause);
    (*env)->DeleteGlobalRef(env, recording);
    return is_closed || cause.size == 0 ||
           error_set(error, "cannot stop the JDK's recorder: %.500s", buffer_text(&cause));
}
