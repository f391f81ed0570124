// Leaves a thread time of its own, when its stack is too deep to walk at every interval.
//
// After two slow walks in a row it runs for as long as the shorter took, and the next sample
// carries the weight. One slow walk alone was more likely stalled, and a pause as long would only
// hide what the thread does next. Safe in signal context, on the thread itself.
#pragma once

#include "native/base/clock.h"
#include "native/base/util.h"

// Starts zeroed. Times named `cpu` are readings of the thread's CPU clock.
struct walk_pace {
    int64_t began_ns;
    int64_t last_walk_ns;
    int64_t resume_cpu_ns;
};

static inline bool walk_pace_is_resting(const struct walk_pace *pace, int64_t cpu_ns) {
    return cpu_ns < pace->resume_cpu_ns;
}

static inline void walk_pace_begin(struct walk_pace *pace) {
    pace->began_ns = clock_ns(CLOCK_MONOTONIC);
}

static inline void walk_pace_end(struct walk_pace *pace, int64_t began_cpu_ns,
                                 int64_t interval_ns) {
    int64_t earlier_ns = pace->last_walk_ns;
    pace->last_walk_ns = clock_ns(CLOCK_MONOTONIC) - pace->began_ns;
    if (MIN(earlier_ns, pace->last_walk_ns) > interval_ns / 2) {
        int64_t cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
        pace->resume_cpu_ns = cpu_ns + MIN(earlier_ns, cpu_ns - began_cpu_ns);
    }
}
