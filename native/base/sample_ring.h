// The queue from sampled threads to the recorder.
//
// Any thread may push, in signal context too; nobody waits. One thread pops. A zeroed ring is
// empty, and it holds no pointers, so it can live in shared memory.
#pragma once

#include <stdatomic.h>

#include "native/base/util.h"

enum {
    SAMPLE_RING_CAPACITY = 1 << 14
};

struct raw_sample {
    int64_t time_ns;
    uint32_t thread;
    uint32_t stack;
    uint32_t count; // 0 makes it the release of the block at `address`
    uint32_t event;
    uint32_t labels;
    int64_t weight;
    uint64_t address; // of the block, object or lock; 0 for none
    int64_t size;
};

struct sample_ring {
    _Alignas(64) _Atomic uint64_t pushed;
    _Alignas(64) _Atomic uint64_t popped;
    _Alignas(64) struct {
        _Atomic uint64_t ready; // the sample's position in the stream, plus one
        struct raw_sample sample;
    } cells[SAMPLE_RING_CAPACITY];
};

// Returns how many samples wait, this one included, or 0 if the ring is full.
size_t sample_ring_push(struct sample_ring *ring, const struct raw_sample *sample);

// Gives up the oldest sample, whose writer has died in another process.
static inline void sample_ring_skip(struct sample_ring *ring) {
    ring->popped++;
}

// Returns false if the ring is empty, or the oldest sample is still being written.
bool sample_ring_pop(struct sample_ring *ring, struct raw_sample *sample);
