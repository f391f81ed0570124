// Moves samples from the collector's queue into the profile, with their stacks and threads named.
// For the recorder thread.
#pragma once

#include "agent/recorder/collector.h"
#include "agent/recorder/naming.h"

struct intake {
    struct collector *collector;
    struct thread_table *threads;
    struct naming naming;
    int64_t start_ns;
    VEC(uint32_t) thread_ids; // the profile's, by index in `threads`; 0 until it has a sample
    thread_list gone;
};

// It takes over `symbolizer`; the rest stays the caller's. `start_ns` is on the monotonic clock.
void intake_init(struct intake *intake, struct collector *collector, struct symbolizer *symbolizer,
                 struct profile *profile, int64_t start_ns);
void intake_deinit(struct intake *intake);

// Set `threads` before these. A drain also frees the entries of ended threads.
void intake_drain(struct intake *intake);
// Reads again the names of sampled threads: all of them, or those first sampled from `first_id` on.
void intake_refresh_names(struct intake *intake, uint32_t first_id);
