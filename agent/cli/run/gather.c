#include "agent/cli/run/gather.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "native/base/clock.h"

#define PATIENCE_NS (5 * NS_PER_S)
#define LAST_PATIENCE_NS (30 * NS_PER_S)
#define TORN_AFTER_NS NS_PER_S

static struct thread_names describe_thread(const struct intake *intake, uint32_t index) {
    const struct gather *gather = (const struct gather *)intake;
    struct shared_thread *thread = &gather->hub->shared->threads[index % SHARED_THREAD_LIMIT];
    char path[64];
    AUTO_BUFFER struct buffer name = {0};
    snprintf(path, sizeof path, "/proc/%d/task/%d/comm", thread->pid, thread->names.tid);
    if (!thread->has_ended && buffer_read_file(&name, path) && name.size > 0)
        snprintf(thread->names.os_name, sizeof thread->names.os_name, "%.*s", (int)name.size - 1,
                 name.data);
    struct thread_names names = thread->names;
    names.os_name[sizeof names.os_name - 1] = names.runtime_name[sizeof names.runtime_name - 1] =
        '\0';
    return names;
}

bool gather_init(struct gather *gather, struct hub *hub, const struct options *options,
                 struct profile *profile, struct error *error) {
    struct intake *intake = &gather->intake;
    gather->hub = hub;
    intake->profile = profile;
    intake->store = shared_store(hub->shared);
    intake->describe_thread = describe_thread;
    intake->start_ns = clock_ns(CLOCK_MONOTONIC);
    intake->memory_limit = options_profile_memory(options);
    profile->start_epoch_ns = clock_ns(CLOCK_REALTIME);
    intake->frames = frame_names_create(profile, intake->store, shared_methods(hub->shared),
                                        hub_images(hub), NULL, &options->naming);
    return intake->frames || error_set(error, "out of memory");
}

// A process that is killed as it queues a sample would keep all later ones from us.
static bool skip_torn_sample(struct gather *gather, uint64_t end, int64_t patience_ns) {
    struct sample_ring *ring = &gather->intake.store->ring;
    int64_t now_ns = clock_ns(CLOCK_MONOTONIC);
    if (ring->popped >= end)
        return false;
    if (gather->stalled_at != ring->popped + 1) {
        gather->stalled_at = ring->popped + 1;
        gather->stalled_since_ns = now_ns;
    }
    if (now_ns - gather->stalled_since_ns >= patience_ns) {
        sample_ring_skip(ring);
        gather->torn_count++;
    }
    return true;
}

static void drain(struct gather *gather, int64_t wait_ns, int64_t patience_ns) {
    bool outer = guard_begin(NULL);
    intake_drain(&gather->intake, wait_ns, patience_ns);
    guard_end(outer);
}

void gather_some(struct gather *gather) {
    uint64_t end = gather->intake.store->ring.pushed;
    drain(gather, 0, PATIENCE_NS);
    skip_torn_sample(gather, end, TORN_AFTER_NS);
}

// Loading and ending a process, and processes that had no agent.
static void add_unsampled(struct gather *gather, int64_t cpu_ns) {
    struct store *store = gather->intake.store;
    const struct profile *profile = gather->intake.profile;
    uint32_t event = profile_find_event(profile, "cpu");
    uint32_t stored = 1;
    if (!event)
        return;
    while (gather->intake.events[stored].id != event)
        stored++;
    VEC_EACH (total, &profile->totals.list)
        cpu_ns -= total->event == event ? total->weight : 0;
    int64_t interval_ns = profile_event(profile, event)->interval;
    if (cpu_ns >= interval_ns)
        store_queue(store, &(struct raw_sample){.time_ns = clock_ns(CLOCK_MONOTONIC),
                                                .stack = store->gap_stacks[GAP_UNSAMPLED],
                                                .count = (uint32_t)(cpu_ns / interval_ns),
                                                .event = stored,
                                                .weight = cpu_ns / interval_ns * interval_ns});
}

static void drain_all(struct gather *gather) {
    uint64_t end = gather->intake.store->ring.pushed;
    do
        drain(gather, LAST_PATIENCE_NS, 0);
    while (skip_torn_sample(gather, end, TORN_AFTER_NS / 20));
}

void gather_finish(struct gather *gather, int64_t cpu_ns) {
    struct profile *profile = gather->intake.profile;
    gather->hub->shared->has_ended = true;
    profile->duration_ns = clock_ns(CLOCK_MONOTONIC) - gather->intake.start_ns;
    drain_all(gather);
    add_unsampled(gather, cpu_ns);
    drain_all(gather);
    intake_refresh_names(&gather->intake, 0);
    hub_take_news(gather->hub, profile);
    char note[128];
    snprintf(note, sizeof note,
             "%" PRIu64 " samples are lost, because their processes ended as they were queued",
             gather->torn_count);
    if (gather->torn_count > 0)
        profile_add_note(profile, note);
    if (gather->intake.is_full)
        profile_add_note(profile, "the memory limit was reached, so later stacks are counted under "
                                  "[lost: ...]; raise --memlimit");
}
