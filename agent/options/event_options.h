// Which events to record, and how.
#pragma once

#include "agent/profile/view.h"
#include "native/base/error.h"

enum event_kind {
    EVENT_CPU,
    EVENT_WALL,
    EVENT_OFFCPU,
    EVENT_ALLOC,
    EVENT_LOCK,
    EVENT_NATIVEMEM,
    EVENT_NATIVELOCK,
    EVENT_TRACE,
    EVENT_COUNTER, // a perf event by name
    EVENT_JNI,     // counts, and takes no samples
    EVENT_KIND_COUNT
};

enum {
    EVENT_REQUEST_LIMIT = 24
};

struct event_request {
    enum event_kind kind;
    const char *name; // for EVENT_TRACE, the function or pattern
    // Nanoseconds, bytes or events between samples. For locks and EVENT_TRACE, the threshold.
    int64_t interval;
};

struct event_options {
    // In the order in which they were named. Only EVENT_TRACE and EVENT_COUNTER come more than
    // once.
    struct event_request requests[EVENT_REQUEST_LIMIT];
    size_t count;
    bool is_default;      // none was named
    const char *interval; // as given; it is read once the events are known

    bool uses_timers;
    bool all_user;
    int64_t signo;
    struct view_patterns threads; // ids or names; all threads if there are none
    bool live;
    bool growth;
    bool no_free;
    bool keeps_native_views; // `nativemem` has both in any case, after the other events
    bool wakers;
    bool held;
    const char *jfr_sync; // the JDK recorder's settings; NULL without it
};

struct options;

// Adds the event of this name. Returns false if there is no such event.
bool event_options_add(struct options *options, const char *name, struct error *error);
// Call after the last option: it fills in the defaults.
bool event_options_finish(struct options *options, struct error *error);

// The first request of this kind, or NULL.
const struct event_request *event_options_find(const struct event_options *events,
                                               enum event_kind kind);

// The signal, if one of the events is sampled by it; or 0.
int event_options_signal(const struct event_options *options);
