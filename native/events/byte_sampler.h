// Picks allocations by their bytes, and weighs them so that sums have no bias. Safe in signal
// context.
//
// A block of at least the interval is always picked, and weighs its size. For smaller ones, points
// fall on a thread's bytes at random, one to an interval, and a block that is hit is picked. There
// is one sampler in the process, and it is off at first.
#pragma once

#include <stdatomic.h>

#include "native/base/util.h"

struct byte_countdown {
    uint64_t left;    // below the interval, so that one comparison also catches large blocks
    uint64_t setting; // that it was drawn for
    uint64_t beyond;  // the rest of the way to the next point
};

extern SIGNAL_SAFE_TLS struct byte_countdown byte_countdown;
extern _Atomic uint64_t byte_sampler_interval __attribute__((visibility("hidden"))); // 0 when off

void byte_sampler_start(int64_t interval);
void byte_sampler_stop(void);

// True for nearly all blocks. For the others, call byte_sampler_weigh.
static inline bool byte_sampler_passes(uint64_t size) {
    if (!LIKELY(size <= byte_countdown.left &&
                byte_countdown.setting ==
                    atomic_load_explicit(&byte_sampler_interval, memory_order_relaxed)))
        return false;
    byte_countdown.left -= size;
    return true;
}

// The bytes that the block stands for, or 0 if it is not picked.
int64_t byte_sampler_weigh(uint64_t size);
