#include "agent/recorder/pipeline.h"

#include <inttypes.h>

#include "agent/recorder/thread_labels.h"
#include "native/events/sample_signal.h"

// The JVM calls us with no argument of ours.
static pthread_mutex_t naming_lock = PTHREAD_MUTEX_INITIALIZER;
static struct thread_table *named_threads;

void pipeline_name_thread(pid_t tid, const char *name, int64_t java_id, uintptr_t java_thread) {
    SCOPED_LOCK(&naming_lock);
    if (named_threads)
        thread_table_set_name(named_threads, tid, name, java_id, java_thread);
}

static void name_threads_in(struct thread_table *threads) {
    SCOPED_LOCK(&naming_lock);
    named_threads = threads;
}

void pipeline_disown(void) {
    pthread_mutex_init(&naming_lock, NULL);
    named_threads = NULL;
    sample_signal_forget_clients();
}

static struct pipeline *create(const struct options *options, struct pipeline_host host,
                               struct profile *profile, int64_t start_ns, struct wakeup *wakeup) {
    struct hotspot *vm = host.jvm ? host.jvm->vm : NULL;
    struct pipeline *pipeline = pages_reserve(sizeof *pipeline);
    struct collector *collector =
        pipeline ? collector_create(options, registry_map(host.registry), vm, host.relay, wakeup)
                 : NULL;
    if (!collector) {
        pages_release(pipeline, sizeof *pipeline);
        return NULL;
    }
    pipeline->setup =
        (struct source_setup){&options->events,       collector, host.registry, host.jvm, profile,
                              &pipeline->foreign_jfr, pipeline};
    pipeline->listener =
        (struct thread_listener){thread_table_add_self, thread_table_end_self, collector->threads};
    if (host.relay)
        return pipeline;
    struct intake *intake = &pipeline->intake;
    intake->profile = profile;
    intake->locks.registry = host.registry;
    intake->store = collector->store;
    intake->threads = collector->threads;
    intake->start_ns = start_ns;
    intake->memory_limit = options_profile_memory(options);
    intake->frames = frame_names_create(profile, collector->store, vm ? vm->methods : NULL,
                                        image_source_of_registry(host.registry), host.registry,
                                        &options->naming);
    if (intake->frames)
        return pipeline;
    pipeline_destroy(pipeline);
    return NULL;
}

struct pipeline *pipeline_start(const struct options *options, struct pipeline_host host,
                                struct profile *profile, int64_t start_ns, struct wakeup *wakeup,
                                struct error *error) {
    struct pipeline *pipeline = create(options, host, profile, start_ns, wakeup);
    if (!pipeline) {
        error_set(error, "out of memory for the recording");
        return NULL;
    }
    struct collector *collector = pipeline->setup.collector;
    registry_refresh(host.registry, true);
    thread_hook_listen(&pipeline->listener);
    thread_table_scan(collector->threads, true);
    if (host.relay)
        relay_follow_threads(host.relay, collector->threads);
    name_threads_in(collector->threads);
    thread_labels_deliver(collector);
    if (host.jvm)
        jvm_wake(options->walker == WALKER_VM      ? JVM_ASGCT_UNUSED
                 : options->walker == WALKER_ASGCT ? JVM_ASGCT_ESSENTIAL
                                                   : JVM_ASGCT_FALLBACK);
    pipeline->live_ns = clock_ns(CLOCK_MONOTONIC);
    pipeline->start_cpu_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    if (sources_start(&pipeline->sources, &pipeline->setup, error)) {
        // A JVM spends much of its start in the kernel.
        pipeline->intake.expects_kernel = collector->sees_kernel && jvm_is_starting();
        return pipeline;
    }
    pipeline_halt(pipeline);
    pipeline_destroy(pipeline);
    return NULL;
}

void pipeline_tend(struct pipeline *pipeline, bool thorough) {
    registry_refresh(pipeline->setup.registry, false);
    thread_table_scan(pipeline->setup.collector->threads, thorough);
    sources_tend(&pipeline->sources, thorough);
    taps_tend(&pipeline->taps, thorough);
}

void pipeline_drain(struct pipeline *pipeline, int64_t wait_ns, int64_t patience_ns) {
    if (pipeline->setup.collector->relay)
        return;
    bool outer = guard_begin(NULL);
    intake_drain(&pipeline->intake, wait_ns, patience_ns);
    guard_end(outer);
}

void source_drain(const struct source_setup *setup) {
    pipeline_drain(setup->pipeline, 0, INT64_MAX);
}

static void log_statistics(const struct collector *collector) {
    const struct walk_comparison *comparison = &collector->comparison;
    log_write(LOG_DEBUG, "the stack table holds %" PRIu64 " bytes",
              store_stacks(collector->store)->used);
    if (collector->walk.mode == WALKER_ASGCT)
        log_write(LOG_DEBUG,
                  "walker and AsyncGetCallTrace: %" PRIu64 " same, %" PRIu64
                  " other methods, %" PRIu64 " other lines",
                  comparison->same, comparison->other_methods, comparison->other_lines);
}

void pipeline_halt(struct pipeline *pipeline) {
    thread_table_scan(pipeline->setup.collector->threads, true);
    pipeline->is_stuck |= !taps_halt(&pipeline->taps);
    pipeline->is_stuck |= !sources_stop(&pipeline->sources);
    thread_hook_listen(NULL);
    jvm_rest();
    thread_labels_deliver(NULL);
    name_threads_in(NULL);
    if (pipeline->setup.collector->relay)
        relay_leave_threads(pipeline->setup.collector->relay);
    log_statistics(pipeline->setup.collector);
}

void pipeline_destroy(struct pipeline *pipeline) {
    if (pipeline->foreign_jfr.size > 0)
        unlink(buffer_text(&pipeline->foreign_jfr));
    buffer_deinit(&pipeline->foreign_jfr);
    taps_deinit(&pipeline->taps);
    pipeline->setup.profile->intercept = NULL;
    intake_deinit(&pipeline->intake);
    if (pipeline->is_stuck)
        return;
    collector_destroy(pipeline->setup.collector);
    pages_release(pipeline, sizeof *pipeline);
}
