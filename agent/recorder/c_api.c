// The entry points of include/straddle.h.
#include "include/straddle.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>
#include <sys/syscall.h>

#include "agent/recorder/first_copy.h"
#include "agent/recorder/session.h"
#include "agent/recorder/thread_filter.h"
#include "agent/recorder/thread_labels.h"
#include "native/base/own_thread.h"

// Each thread's last error. Thread-local storage is scarce for a library that is loaded late.
static pthread_key_t error_key;
static bool has_error_key;
static pthread_once_t error_once = PTHREAD_ONCE_INIT;

static void make_error_key(void) {
    has_error_key = pthread_key_create(&error_key, free) == 0;
}

static enum straddle_status fail(enum straddle_status status, const char *message) {
    pthread_once(&error_once, make_error_key);
    if (!has_error_key)
        return status;
    char *old = pthread_getspecific(error_key);
    char *copy = strdup(message);
    free(pthread_setspecific(error_key, copy) == 0 ? old : copy);
    return status;
}

const char *straddle_error(void) {
    FORWARD_TO_FIRST_COPY(straddle_error);
    pthread_once(&error_once, make_error_key);
    const char *message = has_error_key ? pthread_getspecific(error_key) : NULL;
    return message ? message : "";
}

// By its soname, since a host may have loaded it privately.
static JavaVM *find_jvm(void) {
    void *library = dlopen("libjvm.so", RTLD_LAZY | RTLD_NOLOAD);
    __typeof__(JNI_GetCreatedJavaVMs) *list =
        dlsym(library ? library : RTLD_DEFAULT, "JNI_GetCreatedJavaVMs");
    JavaVM *java_vm = NULL;
    jsize count = 0;
    if (!list || list(&java_vm, 1, &count) != JNI_OK || count == 0)
        java_vm = NULL;
    if (library)
        dlclose(library);
    dlerror();
    return java_vm;
}

enum straddle_status straddle_execute(const char *command, char **reply, size_t *size) {
    FORWARD_TO_FIRST_COPY(straddle_execute, command, reply, size);
    static const enum straddle_status statuses[] = {
        [SESSION_OK] = STRADDLE_OK,
        [SESSION_BAD_OPTIONS] = STRADDLE_BAD_ARGUMENT,
        [SESSION_WRONG_STATE] = STRADDLE_WRONG_STATE,
        [SESSION_FILE_ERROR] = STRADDLE_FILE_ERROR,
        [SESSION_FAILED] = STRADDLE_FAILED,
    };
    SCOPED_OWN_THREAD;
    if (reply)
        *reply = NULL;
    if (size)
        *size = 0;
    JavaVM *java_vm = find_jvm();
    struct error error;
    if (java_vm && !session_connect(java_vm, true, &error))
        return fail(STRADDLE_FAILED, error.message);
    AUTO_SESSION_REPLY struct session_reply answer = {0};
    enum session_status status = session_execute(command, false, &answer);
    const char *text = buffer_text(&answer.text);
    if (status != SESSION_OK)
        return fail(statuses[status], text);
    if (reply && (answer.text.failed || !(*reply = malloc(answer.text.size + 1))))
        return fail(STRADDLE_FAILED, "out of memory for the reply");
    if (reply)
        memcpy(*reply, text, answer.text.size + 1);
    if (size)
        *size = answer.text.size;
    return STRADDLE_OK;
}

// The action comes last, so that it is the one that counts.
static enum straddle_status act(const char *action, const char *options) {
    AUTO_BUFFER struct buffer command = {0};
    buffer_printf(&command, "%s,%s", options ? options : "", action);
    return straddle_execute(command.failed ? NULL : buffer_text(&command), NULL, NULL);
}

enum straddle_status straddle_start(const char *options) {
    return act("start", options);
}

enum straddle_status straddle_stop(const char *options) {
    return act("stop", options);
}

enum straddle_status straddle_dump(const char *options) {
    return act("dump", options);
}

enum straddle_status straddle_set_label(const char *key, const char *value) {
    FORWARD_TO_FIRST_COPY(straddle_set_label, key, value);
    int cause = thread_labels_set(key, value);
    if (cause == 0)
        return STRADDLE_OK;
    if (cause == ENOMEM)
        return fail(STRADDLE_FAILED, "out of memory for the label");
    if (cause == EINVAL)
        return fail(STRADDLE_BAD_ARGUMENT, "a label needs a key");
    struct error error;
    error_set(&error, "a thread may have %d labels, of up to %d bytes a key or value",
              THREAD_LABEL_LIMIT, THREAD_LABEL_TEXT_LIMIT);
    return fail(STRADDLE_BAD_ARGUMENT, error.message);
}

void straddle_clear_labels(void) {
    FORWARD_TO_FIRST_COPY(straddle_clear_labels);
    thread_labels_clear();
}

void straddle_filter_thread(int tid, int is_included) {
    FORWARD_TO_FIRST_COPY(straddle_filter_thread, tid, is_included);
    SCOPED_OWN_THREAD;
    thread_filter_set(tid ? tid : (pid_t)syscall(SYS_gettid), is_included);
}

int64_t straddle_sample_count(void) {
    FORWARD_TO_FIRST_COPY(straddle_sample_count);
    return session_sample_count();
}
