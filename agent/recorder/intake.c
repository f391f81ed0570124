#include "agent/recorder/intake.h"

void intake_init(struct intake *intake, struct collector *collector, struct symbolizer *symbolizer,
                 struct profile *profile, int64_t start_ns) {
    *intake = (struct intake){.collector = collector, .start_ns = start_ns};
    intake->naming =
        (struct naming){.profile = profile,
                        .stacks = collector->stacks,
                        .symbolizer = symbolizer,
                        .methods = collector->walk.vm ? collector->walk.vm->methods : NULL};
}

void intake_deinit(struct intake *intake) {
    symbolizer_destroy(intake->naming.symbolizer);
    naming_deinit(&intake->naming);
    VEC_DEINIT(&intake->thread_ids);
    VEC_DEINIT(&intake->gone);
}

static struct profile_thread describe_thread(struct intake *intake, uint32_t index) {
    struct profile *profile = intake->naming.profile;
    struct thread_names names = index ? thread_table_names(intake->threads, index)
                                      : (struct thread_names){.os_name = "other threads"};
    return (struct profile_thread){names.tid, profile_add_text(profile, names.os_name),
                                   profile_add_text(profile, names.runtime_name), names.runtime_id};
}

static void refresh_name(struct intake *intake, uint32_t index, uint32_t first_id) {
    uint32_t id = index < intake->thread_ids.capacity ? intake->thread_ids.items[index] : 0;
    if (id >= MAX(first_id, 1U))
        *profile_thread(intake->naming.profile, id) = describe_thread(intake, index);
}

void intake_refresh_names(struct intake *intake, uint32_t first_id) {
    for (uint32_t index = 0; index < intake->thread_ids.capacity; index++)
        refresh_name(intake, index, first_id);
}

static uint32_t thread_of(struct intake *intake, uint32_t index) {
    if (!VEC_RESERVE(&intake->thread_ids, index + 1))
        return 0;
    if (!intake->thread_ids.items[index])
        intake->thread_ids.items[index] =
            profile_add_thread(intake->naming.profile, describe_thread(intake, index));
    return intake->thread_ids.items[index];
}

static void add_sample(struct intake *intake, const struct raw_sample *raw) {
    profile_add_sample(intake->naming.profile,
                       (struct profile_sample){
                           MAX(raw->time_ns - intake->start_ns, 0), thread_of(intake, raw->thread),
                           naming_stack(&intake->naming, raw->stack), raw->count});
}

void intake_drain(struct intake *intake) {
    struct collector *collector = intake->collector;
    // A thread that is gone now has queued all its samples before `end`.
    intake->gone.count = 0;
    thread_table_list_gone(intake->threads, &intake->gone);
    uint64_t end = collector->ring.pushed;

    struct raw_sample raw;
    while (collector->ring.popped < end && sample_ring_pop(&collector->ring, &raw))
        add_sample(intake, &raw);
    uint32_t lost = (uint32_t)atomic_exchange(&collector->lost_to_full_ring, 0);
    if (lost > 0)
        add_sample(intake, &(struct raw_sample){clock_ns(CLOCK_MONOTONIC), 0,
                                                collector->gap_stacks[GAP_RING_FULL], lost});
    if (collector->ring.popped < end)
        return; // one is still being written, and those behind it need their threads and libraries

    VEC_EACH (index, &intake->gone) {
        refresh_name(intake, *index, 0);
        if (*index < intake->thread_ids.capacity)
            intake->thread_ids.items[*index] = 0;
        thread_table_free(intake->threads, *index);
    }
    symbolizer_release_unloaded(intake->naming.symbolizer);
}
