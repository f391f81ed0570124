// Takes the CPU sampler's calls, on the sampled threads: walks, stores the stack, queues the
// sample. The recorder thread takes it from there.
#pragma once

#include "agent/recorder/walk.h"
#include "native/base/sample_ring.h"
#include "native/base/stack_table.h"
#include "native/base/wakeup.h"
#include "native/events/cpu_sampler.h"

enum {
    COLLECTOR_STACK_TABLE_SIZE = 64 << 20
};

// Large, and mostly untouched: reserve it as zeroed pages.
struct collector {
    struct walk_setup walk;
    size_t depth;
    struct record_table *stacks;
    uint32_t gap_stacks[GAP_COUNT]; // stacks of just that marker, made while there is room
    _Atomic uint64_t lost_to_full_ring;
    struct wakeup wakeup; // set when the recorder should not wait for its next round
    struct walk_comparison comparison;
    struct sample_ring ring;
    struct unwind_cache cache;
    uint64_t stack_memory[COLLECTOR_STACK_TABLE_SIZE / 8];
};

// `vm` is NULL without a JVM.
void collector_init(struct collector *collector, const struct module_map *modules,
                    struct hotspot *vm, enum walker_choice mode, size_t depth);
struct cpu_consumer collector_cpu_consumer(struct collector *collector);
