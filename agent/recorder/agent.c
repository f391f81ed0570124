// The library's entry points.
#include <string.h>

#include "agent/recorder/path.h"
#include "agent/recorder/recording.h"
#include "native/hooks/imports.h"
#include "native/hooks/loader_hook.h"
#include "native/hooks/signal_wait_hook.h"
#include "native/hooks/thread_hook.h"

// The JVM and `exit` call us with no argument of ours.
static struct {
    pid_t pid; // a forked child has no recorder, and must leave the files alone
    struct options options;
    struct jvm_info jvm;
    pthread_mutex_t naming_lock; // keeps the recording alive while it is told of a thread
    pthread_mutex_t ending_lock; // makes a second way out wait for the files too
    struct recording *recording;
} agent = {.naming_lock = PTHREAD_MUTEX_INITIALIZER, .ending_lock = PTHREAD_MUTEX_INITIALIZER};

static void name_thread(pid_t tid, const char *name, int64_t java_id) {
    SCOPED_LOCK(&agent.naming_lock);
    if (agent.recording)
        recording_name_thread(agent.recording, tid, name, java_id);
}

static struct recording *take_recording(void) {
    SCOPED_LOCK(&agent.naming_lock);
    struct recording *recording = agent.recording;
    agent.recording = NULL;
    return recording;
}

static void end_recording(void) {
    if (getpid() != agent.pid)
        return;
    SCOPED_LOCK(&agent.ending_lock);
    struct recording *recording = take_recording();
    if (recording)
        recording_destroy(recording);
}

static bool open_log(const struct options *options, struct error *error) {
    log_set_level(options->log_level);
    AUTO_BUFFER struct buffer path = {0};
    return !options->log ||
           (path_expand(&path, options->log, error) &&
            path_make_folders(buffer_text(&path), error) && log_open(buffer_text(&path), error));
}

static bool read_options(struct options *options, const char *text, struct error *error) {
    struct error log_error;
    bool valid = options_parse(options, text, error);
    if (!open_log(options, &log_error) && valid) {
        *error = log_error;
        valid = false;
    }
    for (size_t at = 0; at < options->warnings.size; at += strlen(options->warnings.data + at) + 1)
        log_write(LOG_WARN, "%s", options->warnings.data + at);
    return valid;
}

static struct registry *follow_libraries(struct error *error) {
    struct registry *registry = registry_create(imports_patch);
    if (!registry) {
        error_set(error, "out of memory for the list of libraries");
        return NULL;
    }
    loader_hook_add(registry);
    thread_hook_add();
    signal_wait_hook_add();
    registry_refresh(registry, true);
    return registry;
}

static bool start(JavaVM *java_vm, struct error *error) {
    agent.pid = getpid();
    // The outputs are checked before the process is touched.
    agent.recording = recording_create(&agent.options, error);
    struct jvm_listener listener = {name_thread, end_recording};
    if (!agent.recording ||
        !jvm_connect(java_vm, listener, agent.options.walker != WALKER_VM, &agent.jvm, error))
        return false;
    guard_set_policy(agent.jvm.guard_policy);
    struct registry *registry = follow_libraries(error);
    if (!registry || !recording_start(agent.recording, registry, &agent.jvm, error))
        return false;
    atexit(end_recording); // for a host that exits without ending its JVM
    return true;
}

// Always succeeds: whatever is wrong with the profiling, the application runs.
JNIEXPORT jint JNICALL Agent_OnLoad(JavaVM *java_vm, char *text, void *reserved) {
    if (agent.pid) {
        log_write(LOG_WARN, "the agent is given twice; ignoring the second, with options '%s'",
                  text ? text : "");
        return JNI_OK;
    }
    struct error error;
    bool valid = read_options(&agent.options, text, &error);
    if (agent.options.version)
        log_write(LOG_INFO, "Straddle " STRADDLE_VERSION);
    if (valid && !agent.options.start) {
        if (text && *text && !agent.options.version)
            log_write(LOG_WARN, "not profiling, because the options lack 'start'");
        options_deinit(&agent.options);
    } else if (!valid || !start(java_vm, &error)) {
        log_write(LOG_ERROR, "%s; the application runs unprofiled", error.message);
        end_recording();
    }
    return JNI_OK;
}
