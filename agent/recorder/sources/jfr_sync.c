// The source that runs the JDK's recorder beside ours, and hands its file over at the stop.
#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "agent/hotspot/event_env.h"
#include "agent/hotspot/flight_recorder.h"
#include "agent/recorder/sources/java_events.h"
#include "native/base/own_thread.h"

struct sync_source {
    const struct source_setup *setup;
    struct buffer path;
    jobject recording;      // NULL until the JVM has started
    atomic_bool has_failed; // and that is still to be told
    struct error failure;
};

// The source that waits for the JVM's start. JVMTI callbacks take no argument of ours.
static pthread_mutex_t waiting_lock = PTHREAD_MUTEX_INITIALIZER;
static struct sync_source *waiting;

// Readers would add these to our events of the same types.
static void start_recorder(JNIEnv *env, struct sync_source *source) {
    const struct event_options *options = source->setup->options;
    const char *without[16] = {"jdk.ExecutionSample", "jdk.NativeMethodSample",
                               "jdk.CPUTimeSample"};
    size_t count = 3;
    if (event_options_find(options, EVENT_ALLOC)) {
        without[count++] = "jdk.ObjectAllocationInNewTLAB";
        without[count++] = "jdk.ObjectAllocationOutsideTLAB";
        without[count++] = "jdk.ObjectAllocationSample";
    }
    if (event_options_find(options, EVENT_LOCK)) {
        without[count++] = "jdk.JavaMonitorEnter";
        without[count] = "jdk.ThreadPark";
    }
    source->recording = flight_recorder_start(env, options->jfr_sync, without,
                                              buffer_text(&source->path), &source->failure);
    source->has_failed = !source->recording;
}

static void JNICALL on_vm_init(jvmtiEnv *jvmti, JNIEnv *env, jthread thread) {
    SCOPED_OWN_THREAD;
    SCOPED_LOCK(&waiting_lock);
    if (waiting && (*env)->PushLocalFrame(env, 64) == JNI_OK) {
        start_recorder(env, waiting);
        (*env)->PopLocalFrame(env, NULL);
    }
    waiting = NULL;
}

static void set_waiting(struct sync_source *source) {
    SCOPED_LOCK(&waiting_lock);
    waiting = source;
}

static void begin(JNIEnv *env, void *state) {
    static const struct event_env_handler handlers[] = {{JVMTI_EVENT_VM_INIT, on_vm_init}, {0}};
    static jvmtiEnv *jvmti;
    struct sync_source *source = state;
    if (env) {
        start_recorder(env, source);
    } else if (event_env_open(&jvmti, source->setup->jvm->java_vm, handlers, &source->failure)) {
        source->has_failed = false;
        set_waiting(source);
        event_env_enable(jvmti, JVMTI_EVENT_VM_INIT, true);
    }
}

static bool is_wanted(const struct event_options *options) {
    return options->jfr_sync;
}

static bool make_file(struct buffer *path, struct error *error) {
    const char *folder = getenv("TMPDIR");
    folder = folder && folder[0] == '/' ? folder : "/tmp";
    buffer_printf(path, "%s/straddle-jdk-XXXXXX.jfr", folder);
    AUTO_CLOSE int fd = path->failed ? -1 : mkostemps(path->data, strlen(".jfr"), O_CLOEXEC);
    if (fd >= 0)
        return true;
    buffer_deinit(path);
    return error_set(error, "jfrsync cannot make a file in %s: %s; set TMPDIR", folder,
                     strerror(errno));
}

static void destroy(struct sync_source *source) {
    if (source->path.size > 0)
        unlink(buffer_text(&source->path));
    buffer_deinit(&source->path);
    free(source);
}

static void *start(const struct source_setup *setup, struct error *error) {
    if (!java_events_check(setup, "jfrsync", 8, error))
        return NULL;
    struct sync_source *source = malloc(sizeof *source);
    if (!source) {
        error_set(error, "out of memory for jfrsync");
        return NULL;
    }
    *source = (struct sync_source){setup, .has_failed = true};
    error_set(&source->failure, "the JVM has ended, or would not take the calling thread");
    if (make_file(&source->path, &source->failure))
        jvm_run(begin, source);
    if (!source->has_failed)
        return source;
    *error = source->failure;
    destroy(source);
    return NULL;
}

static void tend(void *state, bool thorough) {
    struct sync_source *source = state;
    if (atomic_exchange(&source->has_failed, false))
        source_note(source->setup, LOG_ERROR, "%s", source->failure.message);
}

// Whether it is one or more chunks, and nothing else. A torn one would spoil our file too.
static bool is_whole(const char *path) {
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    struct {
        char magic[8];
        uint64_t size;
    } header;
    if (fd < 0 || fstat(fd, &status) != 0)
        return false;
    off_t at = 0;
    while (pread(fd, &header, sizeof header, at) == sizeof header &&
           memcmp(header.magic, "FLR", 4) == 0 && be64toh(header.size) > sizeof header &&
           be64toh(header.size) <= (uint64_t)(status.st_size - at))
        at += (off_t)be64toh(header.size);
    return at > 0 && at == status.st_size;
}

static void end(JNIEnv *env, void *state) {
    struct sync_source *source = state;
    source->has_failed = env && !flight_recorder_stop(env, source->recording, &source->failure);
}

static bool stop(void *state) {
    struct sync_source *source = state;
    const struct source_setup *setup = source->setup;
    set_waiting(NULL);
    if (source->recording)
        java_events_run(end, source);
    tend(source, true);
    if (!setup->profile->keeps_timeline && source->recording) {
        source_note(setup, LOG_WARN,
                    "jfrsync did nothing, because the start named no JFR file; add file=x.jfr");
    } else if (is_whole(buffer_text(&source->path))) {
        *setup->foreign_jfr = source->path;
        source->path = (struct buffer){0};
    } else if (source->recording) {
        source_note(setup, LOG_WARN,
                    "the JDK's recorder left no whole file, so its events are missing");
    }
    destroy(source);
    return true;
}

SOURCE(jfr_sync, is_wanted, start, tend, stop)
