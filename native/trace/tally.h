// The exact numbers of one traced function. Thunks and the probes' program both keep them in this
// form. Safe in signal context.
#pragma once

#include <stdatomic.h>

#include "native/base/util.h"

enum {
    TRACE_FUNCTION_LIMIT = 256,
    TALLY_BUCKETS = 58
};

struct tally {
    _Atomic int64_t threshold_ns; // shorter calls get no stack
    _Atomic int64_t entries;
    _Atomic int64_t calls; // that have returned
    _Atomic int64_t total_ns;
    // Calls that reached the threshold, and whose stack could not be taken.
    _Atomic int64_t missed_calls;
    _Atomic int64_t missed_ns;
    _Atomic int64_t buckets[TALLY_BUCKETS]; // i: under 2^i ns, and in no lower bucket
};

static inline void tally_add(struct tally *tally, int64_t duration_ns) {
    int bits = duration_ns > 0 ? 64 - __builtin_clzll((uint64_t)duration_ns) : 0;
    tally->calls++;
    tally->total_ns += duration_ns;
    tally->buckets[MIN(bits, TALLY_BUCKETS - 1)]++;
}
