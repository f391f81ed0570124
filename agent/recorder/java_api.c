// The natives of straddle.Straddle and of async-profiler's Java API, on top of the C API.
#include <errno.h>
#include <string.h>

#include "agent/hotspot/java_calls.h"
#include "agent/recorder/first_copy.h"
#include "agent/recorder/session.h"
#include "agent/recorder/thread_labels.h"
#include "include/straddle.h"

#define BAD_ARGUMENT "java/lang/IllegalArgumentException"
#define ASYNC_PROFILER(type, name) JNIEXPORT type JNICALL Java_one_profiler_AsyncProfiler_##name

static bool check(JNIEnv *env, enum straddle_status status) {
    if (status != STRADDLE_OK)
        java_throw(env,
                   status == STRADDLE_BAD_ARGUMENT ? BAD_ARGUMENT
                   : status == STRADDLE_FILE_ERROR ? "java/io/IOException"
                                                   : "java/lang/IllegalStateException",
                   straddle_error());
    return status == STRADDLE_OK;
}

// null is read as the empty text.
static bool read_text(JNIEnv *env, jstring string, struct buffer *out) {
    if (string && !java_string_read(env, string, out))
        return false;
    if (strlen(buffer_text(out)) == out->size)
        return true;
    java_throw(env, BAD_ARGUMENT, "the text has a NUL character");
    return false;
}

static jobject execute(JNIEnv *env, jstring command,
                       jobject (*wrap)(JNIEnv *, const char *, size_t)) {
    AUTO_BUFFER struct buffer text = {0};
    AUTO_FREE char *reply = NULL;
    size_t size;
    if (!read_text(env, command, &text) ||
        !check(env, straddle_execute(buffer_text(&text), &reply, &size)))
        return NULL;
    return wrap(env, reply, size);
}

ASYNC_PROFILER(jstring, execute0)(JNIEnv *env, jobject self, jstring command) {
    return execute(env, command, java_string_new);
}

ASYNC_PROFILER(jbyteArray, execute1)(JNIEnv *env, jobject self, jstring command) {
    return execute(env, command, java_bytes_new);
}

ASYNC_PROFILER(void, start0)
(JNIEnv *env, jobject self, jstring event, jlong interval, jboolean resets) {
    AUTO_BUFFER struct buffer command = {0};
    buffer_printf(&command, "%s,event=", resets ? "start" : "resume");
    if (!read_text(env, event, &command))
        return;
    if (interval)
        buffer_printf(&command, ",interval=%ld", (long)interval);
    check(env, straddle_execute(buffer_text(&command), NULL, NULL));
}

ASYNC_PROFILER(void, stop0)(JNIEnv *env, jobject self) {
    check(env, straddle_stop(NULL));
}

ASYNC_PROFILER(jlong, getSamples)(JNIEnv *env, jobject self) {
    return straddle_sample_count();
}

// null is the calling thread.
ASYNC_PROFILER(void, filterThread0)
(JNIEnv *env, jobject self, jthread thread, jboolean is_included) {
    pid_t tid = thread ? java_thread_id(env, thread) : 0;
    if (tid > 0 || !thread)
        straddle_filter_thread(tid, is_included);
}

static void JNICALL set_label(JNIEnv *env, jclass class, jstring key, jstring value) {
    AUTO_BUFFER struct buffer key_text = {0};
    AUTO_BUFFER struct buffer value_text = {0};
    if (read_text(env, key, &key_text) && read_text(env, value, &value_text))
        check(env, straddle_set_label(buffer_text(&key_text), buffer_text(&value_text)));
}

static void JNICALL clear_labels(JNIEnv *env, jclass class) {
    straddle_clear_labels();
}

// `pairs` has keys and values in turn.
static void JNICALL share_labels(JNIEnv *env, jclass class, jboolean are_workers,
                                 jobjectArray pairs) {
    AUTO_BUFFER struct buffer texts = {0};
    for (jsize i = 0; i < (*env)->GetArrayLength(env, pairs) / 2 * 2; i++) {
        AUTO_BUFFER struct buffer text = {0};
        jstring string = (*env)->GetObjectArrayElement(env, pairs, i);
        if (!read_text(env, string, &text))
            return;
        (*env)->DeleteLocalRef(env, string);
        buffer_add(&texts, buffer_text(&text), text.size + 1);
    }
    int cause = thread_labels_share(are_workers, &texts);
    struct error error;
    error_set(&error, "there may be %d labels, each with a key, of up to %d bytes a key or value",
              THREAD_LABEL_LIMIT, THREAD_LABEL_TEXT_LIMIT);
    if (cause == ENOMEM)
        java_throw(env, "java/lang/IllegalStateException", "out of memory for the labels");
    else if (cause != 0)
        java_throw(env, BAD_ARGUMENT, error.message);
}

// Binds those of the natives that `class` declares. The jar's bridge calls this too.
JNIEXPORT void straddle_bind_natives(JNIEnv *env, jclass class) {
    static const JNINativeMethod natives[] = {
        {"start0", "(Ljava/lang/String;JZ)V", Java_one_profiler_AsyncProfiler_start0},
        {"stop0", "()V", Java_one_profiler_AsyncProfiler_stop0},
        {"execute0", "(Ljava/lang/String;)Ljava/lang/String;",
         Java_one_profiler_AsyncProfiler_execute0},
        {"execute1", "(Ljava/lang/String;)[B", Java_one_profiler_AsyncProfiler_execute1},
        {"getSamples", "()J", Java_one_profiler_AsyncProfiler_getSamples},
        {"filterThread0", "(Ljava/lang/Thread;Z)V", Java_one_profiler_AsyncProfiler_filterThread0},
        {"setStraddleLabel", "(Ljava/lang/String;Ljava/lang/String;)V", set_label},
        {"clearStraddleLabels", "()V", clear_labels},
        {"shareStraddleLabels", "(Z[Ljava/lang/String;)V", share_labels},
    };
    FORWARD_TO_FIRST_COPY(straddle_bind_natives, env, class);
    for (size_t i = 0; class && i < ARRAY_LEN(natives); i++)
        if ((*env)->RegisterNatives(env, class, &natives[i], 1) != JNI_OK)
            (*env)->ExceptionClear(env);
    // Code that is compiled from now on gets exact debug data. A command reports any failure.
    JavaVM *java_vm;
    struct error ignored;
    if ((*env)->GetJavaVM(env, &java_vm) == JNI_OK)
        session_connect(java_vm, true, &ignored);
}

// For clients such as JMH, which declare the natives in a class of their own.
JNIEXPORT jint JNICALL JNI_OnLoad(JavaVM *java_vm, void *reserved) {
    JNIEnv *env;
    if ((*java_vm)->GetEnv(java_vm, (void **)&env, JNI_VERSION_1_6) == JNI_OK)
        straddle_bind_natives(env, java_library_loader(env));
    return JNI_VERSION_1_6;
}
