#include "agent/recorder/observe.h"

#include "agent/recorder/session_state.h"
#include "native/hooks/imports.h"

#define CHECK_NS (20 * NS_PER_MS)

static bool start_for_taps(struct error *error) {
    AUTO_OPTIONS struct options options;
    struct outputs none = {0};
    if (!options_parse(&options, buffer_text(&session.tap_options), error))
        return false;
    options.action = ACTION_START;
    options.events = (struct event_options){.signo = options.events.signo};
    options.file_count = 0;
    options.timeout_ns = 0;
    options.loop = NULL;
    return session_follow_libraries(imports_patch, error) &&
           recording_start(&session.for_taps, &options, &none, session.host, error);
}

static bool attach(struct tap *tap, struct error *error) {
    SCOPED_LOCK(&recording_lock);
    const struct recording *running =
        session.for_taps.is_running ? &session.for_taps : &session.recording;
    return tap->pipeline || !running->is_running || tap_attach(tap, running->take->pipeline, error);
}

static void detach(struct tap *tap) {
    SCOPED_LOCK(&recording_lock);
    tap_detach(tap);
}

// Recordings start, stop and loop while a tap lasts, and it goes to whichever runs.
static bool keep_attached(struct tap *tap, struct error *error) {
    SCOPED_LOCK(&session.lock);
    if (session.has_ended)
        return error_set(error, "the process is ending");
    if (!session.recording.is_running && !session.for_taps.is_running && !start_for_taps(error))
        return false;
    return attach(tap, error);
}

static bool copy_recorded(struct tap *tap) {
    SCOPED_LOCK(&recording_lock);
    struct take *take = session.recording.is_running ? session.recording.take : NULL;
    if (!take || !event_options_find(&take->options->events, tap->events->requests[0].kind))
        return false;
    take_catch_up(take);
    tap_copy_totals(tap, take->pipeline);
    return true;
}

static void count_tap(void) {
    SCOPED_LOCK(&session.lock);
    session.tap_count++;
}

static void end_tap(struct tap *tap) {
    SCOPED_LOCK(&session.lock);
    detach(tap);
    if (--session.tap_count == 0 && recording_stop(&session.for_taps)) {
        take_destroy(session.for_taps.take);
        session.for_taps.take = NULL;
    }
}

bool observe(const struct observation *observation, struct profile *profile, struct error *error) {
    AUTO_OPTIONS struct options options;
    if (!options_parse(&options, observation->options, error))
        return false;
    struct tap tap = {&options.events, profile, clock_ns(CLOCK_MONOTONIC)};
    if (observation->takes_recorded && copy_recorded(&tap))
        return true;
    count_tap();
    profile->start_epoch_ns = clock_ns(CLOCK_REALTIME);
    bool is_well = keep_attached(&tap, error);
    int64_t end_ns = clock_ns(CLOCK_MONOTONIC) + observation->duration_ns;
    for (int64_t left_ns; is_well && (left_ns = end_ns - clock_ns(CLOCK_MONOTONIC)) > 0;) {
        usleep((useconds_t)(MIN(left_ns, CHECK_NS) / NS_PER_US));
        is_well = observation->is_abandoned(observation->argument)
                      ? error_set(error, "the client has gone")
                      : keep_attached(&tap, error);
    }
    profile->duration_ns = clock_ns(CLOCK_MONOTONIC) - tap.start_ns;
    end_tap(&tap);
    return is_well;
}
