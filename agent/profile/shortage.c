#include "agent/profile/shortage.h"

#include <inttypes.h>
#include <string.h>

#include "native/base/clock.h"

enum {
    FEW_SAMPLES = 10
};

static void explain(struct buffer *out, const struct profile *profile,
                    const struct profile_event *event, int64_t cpu_ns) {
    const char *name = profile_text(profile, event->name);
    double interval_ms = (double)event->interval / NS_PER_MS;
    if (strcmp(name, "cpu") == 0)
        buffer_printf(out,
                      "the process used %" PRId64
                      " ms of CPU, and the interval is %g ms; try a shorter interval=",
                      cpu_ns / NS_PER_MS, interval_ms);
    else if (strcmp(name, "wall") == 0 || strcmp(name, "offcpu") == 0)
        buffer_printf(out,
                      "the recording took %" PRId64
                      " ms, and the interval is %g ms; try a shorter %s=, or check filter=",
                      profile->duration_ns / NS_PER_MS, interval_ms, name);
    else if (event->unit == UNIT_BYTES)
        buffer_printf(out,
                      "%s takes one for each %" PRId64 " bytes allocated; try a smaller %s=", name,
                      event->interval, name);
    else if (event->unit == UNIT_EVENTS)
        buffer_printf(out, "it takes %" PRId64 " %s to make one; try a smaller interval=",
                      event->interval, name);
    else if (strncmp(name, "trace:", 6) == 0)
        buffer_printf(out, "no call of %s returned after %g ms or more", name + 6, interval_ms);
    else
        buffer_printf(out, "%s saw no thread wait for %g ms; there was no contention", name,
                      interval_ms);
}

void shortage_add_notes(struct profile *profile, int64_t cpu_ns) {
    AUTO_FREE int64_t *counts = calloc(profile->events.count + 1, sizeof *counts);
    if (!counts || profile_is_damaged(profile)) {
        profile_add_note(profile, "memory ran out, so samples or names are missing");
        return;
    }
    VEC_EACH (total, &profile->totals.list)
        counts[total->event] += total->count;
    for (uint32_t id = 1; id <= profile->events.count; id++) {
        const struct profile_event *event = profile_event(profile, id);
        const char *name = profile_text(profile, event->name);
        bool is_trace = strncmp(name, "trace:", 6) == 0;
        // Waits and calls are each measured, so a few of them are an answer. So is an empty view.
        if (counts[id] >= (is_trace || strstr(name, "lock") ? 1 : FEW_SAMPLES) ||
            (strchr(name, ':') && !is_trace))
            continue;
        AUTO_BUFFER struct buffer note = {0};
        if (counts[id] == 0)
            buffer_add_text(&note, "no samples: ");
        else
            buffer_printf(&note, "only %" PRId64 " sample%s: ", counts[id],
                          counts[id] == 1 ? "" : "s");
        explain(&note, profile, event, cpu_ns);
        profile_add_note(profile, buffer_text(&note));
    }
}
