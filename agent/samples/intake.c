#include "agent/samples/intake.h"

#include <string.h>

#include "native/base/clock.h"

enum {
    WAITING_LIMIT = 1 << 18
};

static void forget_live(struct intake *intake, size_t id) {
    if (intake->events[id].live)
        live_deinit(intake->events[id].live);
    free(intake->events[id].live);
    intake->events[id].live = NULL;
}

void intake_forget_aside(struct intake *intake, const char *name) {
    for (size_t id = 1; id <= intake->events_seen; id++) {
        const struct store_event *event = &intake->store->events[id].event;
        if (event->is_aside && strcmp(store_text(intake->store, event->name), name) == 0)
            forget_live(intake, id);
    }
}

void intake_deinit(struct intake *intake) {
    for (size_t id = 0; id < ARRAY_LEN(intake->events); id++)
        forget_live(intake, id);
    frame_names_destroy(intake->frames);
    lock_names_deinit(&intake->locks);
    stack_names_deinit(&intake->stacks);
    idmap_deinit(&intake->label_ids);
    workers_deinit(&intake->workers);
    VEC_DEINIT(&intake->thread_ids);
    VEC_DEINIT(&intake->gone);
    VEC_DEINIT(&intake->waiting);
}

static struct profile_thread describe_thread(struct intake *intake, uint32_t index) {
    struct profile *profile = intake->profile;
    struct thread_names names = {.os_name = "other threads"};
    if (index)
        names = intake->threads ? thread_table_names(intake->threads, index)
                                : intake->describe_thread(intake, index);
    return (struct profile_thread){names.tid, profile_add_text(profile, names.os_name),
                                   profile_add_text(profile, names.runtime_name), names.runtime_id};
}

static void refresh_name(struct intake *intake, uint32_t index, uint32_t first_id) {
    uint32_t id = index < intake->thread_ids.capacity ? intake->thread_ids.items[index] : 0;
    if (id >= MAX(first_id, 1U))
        *profile_thread(intake->profile, id) = describe_thread(intake, index);
}

void intake_refresh_names(struct intake *intake, uint32_t first_id) {
    for (uint32_t index = 0; index < intake->thread_ids.capacity; index++)
        refresh_name(intake, index, first_id);
}

static uint32_t thread_of(struct intake *intake, uint32_t index) {
    if (!VEC_RESERVE(&intake->thread_ids, index + 1))
        return 0;
    if (intake->is_full && !intake->thread_ids.items[index])
        index = 0;
    if (!intake->thread_ids.items[index])
        intake->thread_ids.items[index] =
            profile_add_thread(intake->profile, describe_thread(intake, index));
    return intake->thread_ids.items[index];
}

static uint32_t text_of(struct intake *intake, uint32_t text) {
    return profile_add_text(intake->profile, store_text(intake->store, text));
}

static uint32_t labels_of(struct intake *intake, uint32_t stored, bool is_worker) {
    uint32_t labels = stored ? idmap_get(&intake->label_ids, idmap_pair(is_worker, stored)) : 0;
    if (labels || !stored || intake->is_full)
        return labels;
    for (uint32_t id = stored; id; id = store_label(intake->store, id)->parent) {
        const struct store_label *label = store_label(intake->store, id);
        const char *name = store_text(intake->store, label->key);
        if (*name == WORKERS_KEY_PREFIX && !is_worker)
            continue;
        name += *name == WORKERS_KEY_PREFIX;
        uint32_t key = profile_add_text(intake->profile, name);
        if (!profile_find_label(intake->profile, labels, name))
            labels = profile_set_label(intake->profile, labels, key, text_of(intake, label->value));
    }
    if (labels)
        idmap_put(&intake->label_ids, idmap_pair(is_worker, stored), labels);
    return labels;
}

static uint32_t event_of(struct intake *intake, uint32_t id) {
    if (!id || intake->events[id].id)
        return intake->events[id].id;
    const struct store_event *event = &intake->store->events[id].event;
    if (event->is_aside)
        return intake->events[id].id = INTAKE_ASIDE + id;
    struct profile_event named = {text_of(intake, event->name), event->unit,
                                  text_of(intake, event->engine), event->interval};
    return intake->events[id].id = profile_add_event(intake->profile, named);
}

void intake_declare_events(struct intake *intake) {
    const struct store *store = intake->store;
    uint32_t end = intake->events_seen + 1;
    while (end < STORE_EVENT_LIMIT && store->events[end].is_ready)
        end++;
    for (uint32_t best = 1; best;) {
        best = 0;
        for (uint32_t id = intake->events_seen + 1; id < end; id++)
            if (!intake->events[id].id &&
                (!best || store->events[id].event.order < store->events[best].event.order))
                best = id;
        best = event_of(intake, best);
    }
    intake->events_seen = end - 1;
}

// Returns NULL for an event from which none is derived.
static struct live *live_of(struct intake *intake, uint32_t id) {
    const struct store_event *event = &intake->store->events[id].event;
    struct live **live = &intake->events[id].live;
    if (!*live && (event->live || event->growth) && (*live = malloc(sizeof **live)))
        **live = (struct live){intake->profile, event_of(intake, event->live),
                               event_of(intake, event->growth)};
    return *live;
}

static void add_sample(struct intake *intake, const struct raw_sample *raw, bool is_final) {
    struct live *live = live_of(intake, raw->event);
    if (raw->count == 0) {
        if (live)
            live_take_release(live, raw->address, raw->size);
        return;
    }
    struct profile_sample sample = {.time_ns = MAX(raw->time_ns - intake->start_ns, 0),
                                    .event = event_of(intake, raw->event),
                                    .thread = raw->thread,
                                    .stack = stack_names_get(&intake->stacks, raw->stack, is_final),
                                    .count = raw->count,
                                    .weight = raw->weight,
                                    .address = raw->address,
                                    .size = raw->size};
    if (raw->labels)
        sample.labels = labels_of(
            intake, raw->labels,
            workers_include(&intake->workers, intake->profile, sample.thread, sample.stack));
    uint32_t lock_waits = intake->store->events[raw->event].event.lock_waits;
    if (lock_waits)
        lock_names_finish(&intake->locks, intake->profile, &sample, event_of(intake, lock_waits));
    if (intake->is_full && !profile_find_total(intake->profile, &sample)) {
        sample.labels = 0;
        sample.stack =
            stack_names_get(&intake->stacks, intake->store->gap_stacks[GAP_MEMORY_LIMIT], true);
    }
    profile_add_sample(intake->profile, sample);
    if (live && raw->address)
        live_add(live, sample);
}

static void take(struct intake *intake, struct raw_sample raw, int64_t now_ns) {
    bool is_ready = true;
    if (raw.count > 0) {
        intake->is_full |= profile_memory(intake->profile) > intake->memory_limit;
        raw.thread = thread_of(intake, raw.thread);
        if (intake->is_full && !stack_names_has(&intake->stacks, raw.stack))
            raw.stack = intake->store->gap_stacks[GAP_MEMORY_LIMIT];
        is_ready = stack_names_ask(&intake->stacks, raw.stack);
    }
    uint64_t questions = frame_names_questions(intake->frames);
    is_ready |= questions == frame_names_settled(intake->frames);
    // A release must not overtake its sample.
    if ((is_ready && intake->waiting.count == 0) ||
        !VEC_PUSH(&intake->waiting, (struct waiting_sample){raw, questions, now_ns}))
        add_sample(intake, &raw, is_ready);
}

static void take_losses(struct intake *intake, int64_t now_ns) {
    struct store *store = intake->store;
    for (uint32_t id = 1; id <= intake->events_seen; id++)
        if (store->events[id].lost_count > 0)
            take(intake,
                 (struct raw_sample){
                     .time_ns = now_ns,
                     .stack = store->gap_stacks[GAP_RING_FULL],
                     .count = (uint32_t)atomic_exchange(&store->events[id].lost_count, 0),
                     .event = id,
                     .weight = atomic_exchange(&store->events[id].lost_weight, 0)},
                 now_ns);
}

static void admit_waiting(struct intake *intake, int64_t patience_ns) {
    int64_t now_ns = clock_ns(CLOCK_MONOTONIC);
    uint64_t settled = frame_names_settled(intake->frames);
    size_t done = 0;
    for (; done < intake->waiting.count; done++) {
        const struct waiting_sample *sample = &intake->waiting.items[done];
        bool is_final = sample->questions <= settled || sample->raw.count == 0 ||
                        stack_names_has(&intake->stacks, sample->raw.stack);
        if (!is_final && now_ns - sample->since_ns < patience_ns &&
            intake->waiting.count - done < WAITING_LIMIT)
            break;
        intake->impatient_count += is_final ? 0 : sample->raw.count;
        add_sample(intake, &sample->raw, is_final);
    }
    intake->waiting.count -= done;
    if (done > 0)
        memmove(intake->waiting.items, intake->waiting.items + done,
                intake->waiting.count * sizeof *intake->waiting.items);
}

static void free_gone_threads(struct intake *intake) {
    VEC_EACH (index, &intake->gone) {
        refresh_name(intake, *index, 0);
        if (*index < intake->thread_ids.capacity)
            intake->thread_ids.items[*index] = 0;
        thread_table_free(intake->threads, *index);
    }
}

void intake_drain(struct intake *intake, int64_t wait_ns, int64_t patience_ns) {
    struct sample_ring *ring = &intake->store->ring;
    intake->stacks.profile = intake->profile;
    intake->stacks.stacks = store_stacks(intake->store);
    intake->stacks.frames = intake->frames;
    // A thread that is gone now has queued all its samples before `end`.
    intake->gone.count = 0;
    if (intake->threads)
        thread_table_list_gone(intake->threads, &intake->gone);
    uint64_t end = ring->pushed;
    int64_t now_ns = clock_ns(CLOCK_MONOTONIC);
    intake_declare_events(intake);

    struct raw_sample raw;
    while (ring->popped < end && sample_ring_pop(ring, &raw))
        take(intake, raw, now_ns);
    take_losses(intake, now_ns);
    if (intake->expects_kernel && intake->profile->modules.list.count > 0)
        frame_names_read_kernel(intake->frames);
    // If one is still being written, those behind it need their threads and libraries.
    if (ring->popped >= end) {
        free_gone_threads(intake);
        frame_names_release_unloaded(intake->frames);
    }
    frame_names_exchange(intake->frames, wait_ns);
    admit_waiting(intake, patience_ns);
}
