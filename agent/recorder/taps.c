#include "agent/recorder/taps.h"

#include <string.h>

#include "agent/recorder/pipeline.h"

#define LAST_WAIT_NS (5 * NS_PER_S)

// A source that runs for taps alone.
struct aside {
    struct event_options options;
    struct source_setup setup;
    struct sources sources;
    struct profile notes; // which nobody reads
};

static const struct event_request *request_of(const struct tap *tap) {
    return &tap->events->requests[0];
}

static void add_sample(struct tap *tap, struct profile_sample sample) {
    if (!(sample.event = idmap_get(&tap->event_ids, sample.event)))
        return;
    uint32_t thread = idmap_get(&tap->thread_ids, sample.thread);
    if (!thread && sample.thread) {
        struct profile_thread names = *profile_thread(tap->import.from, sample.thread);
        names.os_name = import_text(&tap->import, names.os_name);
        names.java_name = import_text(&tap->import, names.java_name);
        if ((thread = profile_add_thread(tap->profile, names)))
            idmap_put(&tap->thread_ids, sample.thread, thread);
    }
    sample.thread = thread;
    sample.labels = import_labels(&tap->import, sample.labels, 0);
    sample.stack = import_stack(&tap->import, sample.stack);
    profile_add_sample(tap->profile, sample);
}

static bool intercept(void *argument, const struct profile_sample *sample) {
    const struct pipeline *pipeline = argument;
    for (struct tap *tap = pipeline->taps.first; tap; tap = tap->next) {
        struct profile_sample own = *sample;
        own.time_ns += pipeline->intake.start_ns - tap->start_ns;
        if (own.time_ns >= 0) // nor the release of a block from before
            add_sample(tap, own);
    }
    return sample->event >= INTAKE_ASIDE;
}

// The request's event, and those derived from it.
static void connect_events(struct tap *tap, const struct intake *intake, bool is_aside) {
    const char *wanted = request_of(tap)->name;
    struct profile *profile = tap->profile;
    tap->import = (struct import){profile, intake->profile};
    for (uint32_t id = 1; id <= intake->events_seen; id++) {
        const struct store_event *event = &intake->store->events[id].event;
        const char *name = store_text(intake->store, event->name);
        if (event->is_aside != is_aside || strcspn(name, ":") != strlen(wanted) ||
            strncmp(name, wanted, strlen(wanted)) != 0)
            continue;
        struct profile_event copy = {
            profile_add_text(profile, name), event->unit,
            profile_add_text(profile, store_text(intake->store, event->engine)), event->interval};
        uint32_t own = profile_add_event(profile, copy);
        if (own)
            idmap_put(&tap->event_ids, intake->events[id].id, own);
    }
    profile->pid = intake->profile->pid;
    profile->command = import_text(&tap->import, intake->profile->command);
    profile->jvm_name = import_text(&tap->import, intake->profile->jvm_name);
    profile->jvm_version = import_text(&tap->import, intake->profile->jvm_version);
}

static void disconnect(struct tap *tap) {
    import_deinit(&tap->import);
    idmap_deinit(&tap->event_ids);
    idmap_deinit(&tap->thread_ids);
    tap->pipeline = NULL;
}

void tap_copy_totals(struct tap *tap, struct pipeline *pipeline) {
    const struct profile *from = pipeline->intake.profile;
    connect_events(tap, &pipeline->intake, false);
    tap->profile->start_epoch_ns = from->start_epoch_ns;
    tap->profile->duration_ns = from->duration_ns;
    VEC_EACH (total, &from->totals.list)
        if (total->count > 0)
            add_sample(tap, (struct profile_sample){0, total->event, total->thread, total->labels,
                                                    total->stack, total->count, total->weight});
    disconnect(tap);
}

static bool stop_aside(struct aside **aside) {
    bool is_clean = sources_stop(&(*aside)->sources);
    if (is_clean) {
        profile_deinit(&(*aside)->notes);
        free(*aside);
    }
    *aside = NULL;
    return is_clean;
}

static bool start_aside(struct pipeline *pipeline, const struct event_options *events,
                        struct error *error) {
    struct aside **place = &pipeline->taps.asides[events->requests[0].kind];
    struct aside *aside = *place = calloc(1, sizeof *aside);
    if (!aside)
        return error_set(error, "out of memory");
    aside->options = *events;
    aside->options.signo = pipeline->setup.options->signo;
    aside->setup = pipeline->setup;
    aside->setup.options = &aside->options;
    aside->setup.profile = &aside->notes;
    aside->setup.is_aside = true;
    if (sources_start(&aside->sources, &aside->setup, error))
        return true;
    pipeline->is_stuck |= !stop_aside(place);
    return false;
}

bool tap_attach(struct tap *tap, struct pipeline *pipeline, struct error *error) {
    enum event_kind kind = request_of(tap)->kind;
    bool is_aside = !event_options_find(pipeline->setup.options, kind);
    pipeline->intake.profile->intercept = intercept;
    pipeline->intake.profile->intercept_argument = pipeline;
    if (is_aside && !pipeline->taps.asides[kind] && !start_aside(pipeline, tap->events, error))
        return false;
    tap->pipeline = pipeline;
    tap->next = pipeline->taps.first;
    pipeline->taps.first = tap;
    intake_declare_events(&pipeline->intake);
    connect_events(tap, &pipeline->intake, is_aside);
    return true;
}

void tap_detach(struct tap *tap) {
    struct pipeline *pipeline = tap->pipeline;
    if (!pipeline)
        return;
    enum event_kind kind = request_of(tap)->kind;
    struct aside **aside = &pipeline->taps.asides[kind];
    bool is_last = *aside;
    for (const struct tap *other = pipeline->taps.first; other; other = other->next)
        is_last &= other == tap || request_of(other)->kind != kind;
    if (is_last)
        pipeline->is_stuck |= !stop_aside(aside);
    else
        sources_catch_up(*aside ? &(*aside)->sources : &pipeline->sources);
    pipeline_drain(pipeline, LAST_WAIT_NS, 0);
    if (is_last)
        intake_forget_aside(&pipeline->intake, request_of(tap)->name);
    struct tap **link = &pipeline->taps.first;
    while (*link != tap)
        link = &(*link)->next;
    *link = tap->next;
    disconnect(tap);
}

void taps_tend(struct taps *taps, bool thorough) {
    for (size_t kind = 0; kind < EVENT_KIND_COUNT; kind++)
        if (taps->asides[kind])
            sources_tend(&taps->asides[kind]->sources, thorough);
}

bool taps_halt(struct taps *taps) {
    bool is_clean = true;
    for (size_t kind = 0; kind < EVENT_KIND_COUNT; kind++)
        is_clean &= !taps->asides[kind] || stop_aside(&taps->asides[kind]);
    return is_clean;
}

void taps_deinit(struct taps *taps) {
    for (; taps->first; taps->first = taps->first->next)
        disconnect(taps->first);
}
