// Leaves a thread time of its own, when its stack is too deep to walk at every interval.
//
// After two slow walks in a row a sampler rests until the thread has run for as long as the shorter
// took, and the next sample carries the weight. Other samplers' walks do not count as running. One
// slow walk alone was more likely stalled, and a rest as long would only hide what the thread does
// next. Safe in signal context, on the thread itself.
#pragma once

#include "native/base/clock.h"
#include "native/base/util.h"

// Walks that are faster than this, and than half their interval, leave time even when they add up.
#define SLOW_WALK_NS (NS_PER_MS / 4)

// One for each sampler and thread. Times named `cpu` are readings of the thread's CPU clock.
struct walk_pace {
    int64_t *walked_ns; // the thread's entry in its thread_table
    int64_t began_ns;
    int64_t last_walk_ns;
    int64_t resume_ns; // on the CPU clock less `*walked_ns`
};

static inline void walk_pace_init(struct walk_pace *pace, int64_t *walked_ns) {
    *pace = (struct walk_pace){.resume_ns = INT64_MIN};
    pace->walked_ns = walked_ns;
}

static inline bool walk_pace_is_resting(const struct walk_pace *pace, int64_t cpu_ns) {
    return cpu_ns - *pace->walked_ns < pace->resume_ns;
}

static inline void walk_pace_begin(struct walk_pace *pace) {
    pace->began_ns = clock_ns(CLOCK_MONOTONIC);
}

static inline void walk_pace_end(struct walk_pace *pace, int64_t began_cpu_ns,
                                 int64_t interval_ns) {
    int64_t earlier_ns = pace->last_walk_ns;
    pace->last_walk_ns = clock_ns(CLOCK_MONOTONIC) - pace->began_ns;
    if (MIN(earlier_ns, pace->last_walk_ns) <= MIN(interval_ns / 2, SLOW_WALK_NS))
        return;
    int64_t cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    *pace->walked_ns += cpu_ns - began_cpu_ns;
    pace->resume_ns = cpu_ns - *pace->walked_ns + MIN(earlier_ns, cpu_ns - began_cpu_ns);
}
