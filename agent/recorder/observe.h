// Takes a profile of one event for a caller that waits for it, beside any recording and other such
// callers. Call on threads of our own.
#pragma once

#include "agent/options/event_options.h"

struct observation {
    const char *options; // that name the event, such as `nativemem,live`
    int64_t duration_ns;
    bool takes_recorded; // a running recording of the event answers at once, with all that it has
    bool (*is_abandoned)(void *argument); // asked now and then
    void *argument;
};

// `profile` must be zeroed, and is the caller's to release whatever the result.
bool observe(const struct observation *observation, struct profile *profile, struct error *error);
