#include "agent/cli/outside/watch_state.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>

#include "native/base/clock.h"
#include "native/base/own_thread.h"
#include "native/base/pages.h"

#define PATIENCE_NS (5 * NS_PER_S)
#define LAST_PATIENCE_NS (30 * NS_PER_S)
#define SWEEP_NS (100 * NS_PER_MS)
// A call's record may come a little after its thread's end.
#define ENDED_THREAD_NS NS_PER_S

enum {
    ROUND_MS = 10,
    TIMELINE_LIMIT = 1 << 22
};

bool watch_check_options(const struct options *options, struct error *error) {
    const struct event_options *events = &options->events;
    for (const struct event_request *event = events->requests;
         event < events->requests + events->count; event++)
        if (event->kind != EVENT_CPU && event->kind != EVENT_OFFCPU && event->kind != EVENT_TRACE &&
            event->kind != EVENT_COUNTER)
            return error_set(error,
                             "%s cannot be recorded from outside a process, where there are cpu, "
                             "offcpu, trace= and perf events; "
                             "start a dynamically linked program with `straddle run` for more",
                             event->name);
    const char *unfit = options->loop           ? "loop"
                        : options->http         ? "http"
                        : events->jfr_sync      ? "jfrsync"
                        : events->threads.count ? "filter"
                                                : NULL;
    return !unfit || error_set(error, "--%s does not work from outside a process", unfit);
}

static struct thread_names describe_thread(const struct intake *intake, uint32_t index) {
    return processes_thread_names(&((struct watch *)intake)->processes, index);
}

static void on_loaded(void *watch, struct process *process, uint32_t image) {
    traces_attach(&((struct watch *)watch)->traces, process, image);
}

static void on_gone(void *watch, struct process *process) {
    traces_detach(&((struct watch *)watch)->traces, process);
}

static void run_reader(void *argument) {
    struct watch *watch = argument;
    for (int64_t sweep_ns = 0; !watch->should_stop;) {
        feeds_wait(&watch->feeds, ROUND_MS);
        while (watch->is_wanted)
            usleep(100);
        SCOPED_LOCK(&watch->lock);
        bool outer = guard_begin(NULL);
        int64_t now_ns = clock_ns(CLOCK_MONOTONIC);
        watch_read(watch, now_ns);
        if (now_ns >= sweep_ns) {
            watch_count_blocked(watch, now_ns);
            watch->has_processes = processes_sweep(&watch->processes, now_ns - ENDED_THREAD_NS) > 0;
            sweep_ns = now_ns + SWEEP_NS;
        }
        guard_end(outer);
    }
}

static struct watch *create(const struct watch_setup *setup) {
    const struct options *options = setup->options;
    struct watch *watch = pages_reserve(sizeof *watch);
    void *tables = pages_reserve(store_size(options_table_memory(options)));
    if (!watch || !tables || !(watch->intake.profile = calloc(1, sizeof(struct profile))))
        return NULL;
    struct intake *intake = &watch->intake;
    watch->setup = *setup;
    watch->has_processes = true;
    pthread_mutex_init(&watch->lock, NULL);
    pthread_mutex_init(&watch->processes.names_lock, NULL);
    watch->processes.store = intake->store = store_init(tables, options_table_memory(options));
    watch->processes.loaded = on_loaded;
    watch->processes.gone = on_gone;
    watch->processes.argument = watch;
    watch->walker.processes = &watch->processes;
    watch->walker.depth = (size_t)options->depth;
    intake->describe_thread = describe_thread;
    intake->memory_limit = options_profile_memory(options);
    intake->profile->pid = setup->pid;
    intake->profile->keeps_timeline = setup->keeps_timeline;
    intake->frames =
        frame_names_create(intake->profile, intake->store, NULL,
                           images_source(&watch->processes.images), NULL, &options->naming);
    return intake->frames ? watch : NULL;
}

static void declare_events(struct watch *watch) {
    struct store *store = watch->intake.store;
    for (size_t feed = 1; feed < watch->feeds.count; feed++) {
        const struct event_request *request = watch->feeds.items[feed].request;
        watch->offcpu_feed = request->kind == EVENT_OFFCPU ? feed : watch->offcpu_feed;
        watch->tallies[feed].event = store_add_event(
            store, (struct store_event){
                       .name = store_add_text(store, request->name, strlen(request->name)),
                       .unit = request->kind == EVENT_COUNTER ? UNIT_EVENTS : UNIT_NANOSECONDS,
                       .engine = STORE_LITERAL(store, "perf_events"),
                       .interval = request->interval,
                       .order = (uint32_t)(request - watch->setup.options->events.requests)});
    }
}

static bool begin(struct watch *watch, struct error *error) {
    const struct watch_setup *setup = &watch->setup;
    struct profile *profile = watch->intake.profile;
    if (!feeds_init(&watch->feeds, &setup->options->events, setup->has_children, error) ||
        !traces_init(&watch->traces, setup->options, &watch->processes, error) ||
        !watch_attach(watch, error))
        return false;
    declare_events(watch);
    profile->command = profile_add_text(
        profile, setup->program ? setup->program : watch->processes.tasks.items[0]->name);
    feeds_enable(&watch->feeds, true);
    traces_enable(&watch->traces, true);
    watch->intake.start_ns = clock_ns(CLOCK_MONOTONIC);
    profile->start_epoch_ns = clock_ns(CLOCK_REALTIME);
    if (watch->offcpu_feed)
        watch_find_blocked(watch);
    return own_thread_start(&watch->reader, "straddle-reader", SIGURG, run_reader, watch, error);
}

struct watch *watch_start(const struct watch_setup *setup, struct error *error) {
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    struct watch *watch = create(setup);
    if (!watch) {
        error_set(error, "out of memory");
        return NULL;
    }
    guard_set_policy(GUARD_ALWAYS);
    bool outer = guard_begin(NULL);
    bool has_begun = begin(watch, error);
    guard_end(outer);
    return has_begun ? watch : NULL;
}

static void drain(struct watch *watch, int64_t wait_ns, int64_t patience_ns) {
    struct profile *profile = watch->intake.profile;
    bool outer = guard_begin(NULL);
    intake_drain(&watch->intake, wait_ns, patience_ns);
    guard_end(outer);
    if (profile->timeline.count > TIMELINE_LIMIT) {
        profile->keeps_timeline = false;
        profile->timeline_is_cut = true;
    }
}

void watch_tend(struct watch *watch) {
    if (!watch->has_ended)
        drain(watch, 0, PATIENCE_NS);
}

bool watch_has_processes(const struct watch *watch) {
    return watch->has_processes;
}

int64_t watch_cpu_ns(const struct watch *watch) {
    return watch->cpu_ns;
}

// Threads that end within an interval, and without privileges the time in the kernel.
static void add_unsampled(struct watch *watch, int64_t now_ns, bool is_last) {
    for (size_t feed = 1; feed < watch->feeds.count; feed++) {
        const struct event_request *request = watch->feeds.items[feed].request;
        if (request->kind != EVENT_CPU)
            continue;
        watch->cpu_ns = feeds_total(&watch->feeds, feed) - watch->tallies[feed].repeated;
        int64_t count =
            is_last ? (watch->cpu_ns - watch->tallies[feed].weight) / request->interval : 0;
        watch_queue(watch, feed, NULL, watch->intake.store->gap_stacks[GAP_UNSAMPLED], count,
                    now_ns);
        if (count > 0 && watch->feeds.items[feed].attributes.exclude_kernel)
            profile_add_note(watch->intake.profile,
                             "time in the kernel is [unsampled]: from outside it needs root or "
                             "kernel.perf_event_paranoid=1");
    }
}

static void add_notes(struct watch *watch) {
    struct profile *profile = watch->intake.profile;
    if (watch->cut_count > 0)
        profile_add_note(
            profile,
            watch->setup.program
                ? "some stacks are deeper than the copy that the kernel makes, and start with "
                  "[truncated]; `straddle run` gives whole stacks where it preloads its agent"
                : "some stacks are deeper than the copy that the kernel makes, and start with "
                  "[truncated]; `straddle run` gives whole stacks");
    if (watch->lost_news_count > 0)
        profile_add_note(profile, "records of threads and libraries were lost, so some stacks may "
                                  "be broken and some blocked time is missing");
    if (watch->intake.is_full)
        profile_add_note(profile, "the memory limit was reached, so later stacks are counted under "
                                  "[lost: ...]; raise --memlimit");
}

static void log_notes(const struct profile *profile, size_t first) {
    for (size_t i = first; i < profile->notes.count; i++)
        log_write(LOG_WARN, "%s", profile_text(profile, profile->notes.items[i]));
}

void watch_log_notes(const struct watch *watch) {
    log_notes(watch->intake.profile, 0);
}

static void catch_up(struct watch *watch, bool is_last) {
    struct profile *profile = watch->intake.profile;
    watch->is_wanted = true;
    SCOPED_LOCK(&watch->lock);
    watch->is_wanted = false;
    int64_t now_ns = clock_ns(CLOCK_MONOTONIC);
    profile->duration_ns = now_ns - watch->intake.start_ns;
    bool outer = guard_begin(NULL);
    watch_read(watch, now_ns);
    guard_end(outer);
    watch_count_blocked(watch, now_ns);
    add_unsampled(watch, now_ns, is_last);
    size_t logged = profile->notes.count;
    traces_report(&watch->traces, profile, is_last);
    add_notes(watch);
    log_notes(profile, logged);
    if (!is_last)
        return;
    watch->should_stop = true;
    VEC_EACH (task, &watch->processes.tasks) {
        (*task)->blocked_stack = 0;
        traces_detach(&watch->traces, (*task)->process);
    }
}

struct profile *watch_catch_up(struct watch *watch, bool is_last) {
    if (watch->has_ended)
        return watch->intake.profile;
    if (is_last) {
        feeds_enable(&watch->feeds, false);
        traces_enable(&watch->traces, false);
    }
    catch_up(watch, is_last);
    if (is_last)
        pthread_join(watch->reader, NULL);
    drain(watch, LAST_PATIENCE_NS, 0);
    intake_refresh_names(&watch->intake, 0);
    watch->has_ended = is_last;
    return watch->intake.profile;
}
