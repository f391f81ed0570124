#include "agent/recorder/sources/source.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "agent/recorder/notes.h"

// Filled as the library loads.
static const struct source *known[ARRAY_LEN(((struct sources *)0)->running)];
static size_t known_count;

void source_register(const struct source *source) {
    if (known_count < ARRAY_LEN(known))
        known[known_count++] = source;
}

static struct store_event describe(const struct source_setup *setup,
                                   const struct event_request *request, const char *name,
                                   enum profile_unit unit) {
    return (struct store_event){.name = store_add_text(setup->collector->store, name, strlen(name)),
                                .unit = unit,
                                .is_aside = setup->is_aside,
                                .interval = request->interval,
                                .order = (uint32_t)(request - setup->options->requests)};
}

uint32_t source_add_event(const struct source_setup *setup, const struct event_request *request,
                          const char *name, enum profile_unit unit, const char *engine) {
    struct store *store = setup->collector->store;
    struct store_event event = describe(setup, request, name, unit);
    event.engine = engine ? store_add_text(store, engine, strlen(engine)) : 0;
    return store_add_event(store, event);
}

static uint32_t add_view(const struct source_setup *setup, struct store_event event,
                         const char *view, bool is_first) {
    struct store *store = setup->collector->store;
    char name[64];
    snprintf(name, sizeof name, "%s:%s", store_text(store, event.name), view);
    event.name = store_add_text(store, name, strlen(name));
    event.order = is_first ? event.order : EVENT_REQUEST_LIMIT;
    return store_add_event(store, event);
}

uint32_t source_add_memory_event(const struct source_setup *setup,
                                 const struct event_request *request, bool live, bool growth) {
    struct store_event event = describe(setup, request, request->name, UNIT_BYTES);
    const struct event_options *options = setup->options;
    bool keeps_both = options->keeps_native_views && request->kind == EVENT_NATIVEMEM;
    uint32_t live_id = live || keeps_both ? add_view(setup, event, "live", live) : 0;
    event.growth = growth || keeps_both ? add_view(setup, event, "growth", growth) : 0;
    event.live = live_id;
    return store_add_event(setup->collector->store, event);
}

void source_note(const struct source_setup *setup, enum log_level level, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    notes_add_list(setup->profile, level, format, arguments);
    va_end(arguments);
}

// Whether a source takes this request, if it were the only one.
static bool is_taken(const struct event_request *request) {
    struct event_options alone = {.requests = {*request}, .count = 1};
    for (size_t i = 0; i < known_count; i++)
        if (known[i]->is_wanted(&alone))
            return true;
    return false;
}

bool sources_start(struct sources *sources, const struct source_setup *setup, struct error *error) {
    for (size_t i = 0; i < setup->options->count; i++)
        if (!is_taken(&setup->options->requests[i]))
            return error_set(error, "this build cannot record %s",
                             setup->options->requests[i].name);
    for (size_t i = 0; i < known_count; i++) {
        if (!known[i]->is_wanted(setup->options))
            continue;
        sources->running[sources->count].source = known[i];
        if (!(sources->running[sources->count].state = known[i]->start(setup, error)))
            return false;
        sources->count++;
    }
    return true;
}

void sources_tend(struct sources *sources, bool thorough) {
    for (size_t i = 0; i < sources->count; i++)
        if (sources->running[i].source->tend)
            sources->running[i].source->tend(sources->running[i].state, thorough);
}

void sources_catch_up(struct sources *sources) {
    for (size_t i = 0; i < sources->count; i++)
        if (sources->running[i].source->catch_up)
            sources->running[i].source->catch_up(sources->running[i].state);
}

bool sources_stop(struct sources *sources) {
    bool is_clean = true;
    for (; sources->count > 0; sources->count--)
        is_clean &= sources->running[sources->count - 1].source->stop(
            sources->running[sources->count - 1].state);
    return is_clean;
}
