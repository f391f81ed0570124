#include "agent/recorder/follow/follower.h"

#include <errno.h>
#include <sys/stat.h>

#include "agent/hotspot/creation_hook.h"
#include "agent/recorder/first_copy.h"
#include "agent/recorder/follow/uplink.h"
#include "agent/recorder/session_state.h"
#include "native/base/own_thread.h"
#include "native/events/perf_event.h"
#include "native/events/sample_signal.h"
#include "native/hooks/fork_hook.h"
#include "native/hooks/handler_hook.h"
#include "native/hooks/imports.h"
#include "native/hooks/solo_hook.h"
#include "native/modules/loader_lock.h"

#define ROUND_NS (100 * NS_PER_MS)

// Guarded by the session's lock. Hooks take no argument of ours.
static struct {
    struct options asked;
    struct options options; // without the events that this process cannot have
    struct profile news;    // the sources' notes and counters
    size_t notes_sent;
    struct pipeline *pipeline;
    struct wakeup wakeup;
    struct wakeup tender_wakeup;
    bool has_tender;
    atomic_bool takes_signal;
} follower;

static bool needs_jvm(enum event_kind kind) {
    return kind == EVENT_ALLOC || kind == EVENT_LOCK || kind == EVENT_JNI;
}

// A program with one thread may rely on that, as for `unshare`.
static bool needs_tender(void) {
    return session.host.jvm || event_options_find(&follower.options.events, EVENT_TRACE) ||
           own_thread_count > 0 || event_options_find(&follower.options.events, EVENT_WALL) ||
           event_options_find(&follower.options.events, EVENT_OFFCPU);
}

static void halt(void) {
    if (!follower.pipeline)
        return;
    pipeline_halt(follower.pipeline);
    uplink_send_news(&follower.news, &follower.notes_sent);
    pipeline_destroy(follower.pipeline);
    follower.pipeline = NULL;
}

static long count_host_threads(void) {
    struct stat status;
    return stat("/proc/self/task", &status) == 0 ? (long)status.st_nlink - 2 - own_thread_count
                                                 : -1;
}

// Returns false once there is nothing more to do.
static bool tend(bool thorough) {
    SCOPED_LOCK(&session.lock);
    if (session.host.relay->shared->has_ended)
        halt();
    if (follower.pipeline) {
        pipeline_tend(follower.pipeline, thorough);
        uplink_send_news(&follower.news, &follower.notes_sent);
    }
    return follower.has_tender = follower.pipeline;
}

static void run_tender(void *unused) {
    for (unsigned round = 1; wakeup_wait(&follower.tender_wakeup, ROUND_NS), tend(round % 10 == 0);
         round++) {
    }
}

static void start(enum log_level failure_level) {
    struct event_options *events = &follower.options.events;
    follower.options = follower.asked;
    events->count = 0;
    events->jfr_sync = NULL;
    for (size_t i = 0; i < follower.asked.events.count; i++)
        if (session.host.jvm || !needs_jvm(follower.asked.events.requests[i].kind))
            events->requests[events->count++] = follower.asked.events.requests[i];
    if (session.has_ended || session.host.relay->shared->has_ended)
        return;
    struct error error;
    pthread_t tender;
    follower.pipeline = pipeline_start(&follower.options, session.host, &follower.news, 0,
                                       &follower.wakeup, &error);
    follower.takes_signal = sample_signal_clients.client[0];
    bool is_well = follower.pipeline;
    if (is_well && !follower.has_tender && needs_tender() &&
        (is_well = follower.has_tender =
             own_thread_start(&tender, "straddle", follower.takes_signal ? (int)events->signo : 0,
                              run_tender, NULL, &error)))
        pthread_detach(tender);
    if (!is_well)
        uplink_send_note(failure_level, error.message);
    uplink_send_news(&follower.news, &follower.notes_sent);
}

void follower_take_jvm(void) {
    if (!session.host.relay)
        return;
    halt();
    start(LOG_ERROR);
}

// A handler of the host's may call `exit`, wherever its thread was.
void follower_end(void) {
    if (session.host.relay && !thread_hook_is_notifying())
        halt();
}

static void on_library(const struct dl_phdr_info *info) {
    int saved_errno = errno;
    struct relay *relay = session.host.relay;
    struct module seen;
    struct module known;
    struct elf_build_id build_id;
    imports_patch(info);
    if (image_inspect(info, &seen, &build_id) &&
        module_map_find(registry_map(session.host.registry), NULL, seen.start, &known) &&
        !relay->images[known.image]) {
        SCOPED_OWN_THREAD;
        const struct image *image = registry_image(session.host.registry, known.image,
                                                   &(struct elf_file){0}, &(uintptr_t){0});
        relay->images[known.image] =
            uplink_send_image(image, image_identity(info, &seen, &build_id));
    }
    errno = saved_errno;
}

static void on_handler_changed(int signo) {
    if (follower.takes_signal && signo == follower.asked.events.signo)
        sample_signal_take(signo);
}

static bool halt_for_a_while(void) {
    SCOPED_LOCK(&session.lock);
    bool has_threads = follower.pipeline && follower.has_tender && !session.host.jvm;
    if (has_threads)
        halt();
    return has_threads;
}

static bool pause_threads(void) {
    if (session.pid != getpid() || own_thread_is_current || count_host_threads() > 1)
        return false;
    SCOPED_OWN_THREAD;
    if (!halt_for_a_while())
        return false;
    wakeup_set(&follower.tender_wakeup);
    int64_t deadline_ns = clock_ns(CLOCK_MONOTONIC) + 2 * NS_PER_S;
    while (count_host_threads() + own_thread_count > 1 && clock_ns(CLOCK_MONOTONIC) < deadline_ns)
        usleep(200);
    return true;
}

static void resume_threads(void) {
    SCOPED_OWN_THREAD;
    SCOPED_LOCK(&session.lock);
    start(LOG_WARN);
}

// The lock keeps our own threads out of the sources while the process is copied.
static SIGNAL_SAFE_TLS bool is_only_thread;

static bool before_fork(void) {
    struct timespec deadline = clock_timespec(clock_ns(CLOCK_REALTIME) + 2 * NS_PER_S);
    is_only_thread = !loader_lock_is_lost() && count_host_threads() == 1;
    return session.pid == getpid() && !own_thread_is_current &&
           pthread_mutex_timedlock(&session.lock, &deadline) == 0;
}

static void after_fork_in_parent(bool is_locked) {
    if (is_locked)
        pthread_mutex_unlock(&session.lock);
}

// The parent's pipeline is left as it is: its perf events and timers are still the parent's. The
// fork may come from a handler that interrupted malloc, so only events with a thread may allocate.
static void after_fork_in_child(bool is_locked) {
    if (!is_locked)
        return;
    SCOPED_OWN_THREAD;
    session.pid = getpid();
    session.host.jvm = NULL;
    own_thread_count = 0;
    follower.has_tender = false;
    follower.pipeline = NULL;
    VEC_EACH (counter, &follower.news.counters.list)
        counter->value = 0;
    pipeline_disown();
    if (is_only_thread)
        loader_lock_reopen();
    relay_begin_process(session.host.relay);
    start(LOG_WARN);
    pthread_mutex_unlock(&session.lock);
}

static void follow(struct shared *shared) {
    SCOPED_LOCK(&session.lock);
    struct error error = {"out of memory"};
    struct relay *relay = pages_reserve(sizeof *relay);
    if (!relay || !options_parse(&follower.asked, shared->options, &error)) {
        uplink_send_note(LOG_ERROR, error.message);
        return;
    }
    log_set_level(LOG_NONE); // the streams are the program's; notes go to the command
    perf_event_avoid_low_descriptors();
    relay->shared = shared;
    relay_begin_process(relay);
    session.pid = getpid();
    session.host.relay = relay;
    jvm_share_methods(shared_methods(shared));
    if (!session_follow_libraries(on_library, &error)) {
        uplink_send_note(LOG_ERROR, error.message);
        return;
    }
    creation_hook_add();
    handler_hook_add(on_handler_changed);
    fork_hook_add((struct fork_listener){before_fork, after_fork_in_parent, after_fork_in_child});
    solo_hook_add(pause_threads, resume_threads);
    start(LOG_ERROR);
}

__attribute__((constructor)) static void follow_if_asked(void) {
    if (!getenv(SHARED_ENVIRONMENT))
        return;
    int saved_errno = errno;
    {
        SCOPED_OWN_THREAD;
        // Another copy of the library may be loaded later, as from the jar.
        struct shared *shared = first_copy_find("Agent_OnLoad") ? NULL : uplink_connect();
        if (shared)
            follow(shared);
    }
    errno = saved_errno;
}
