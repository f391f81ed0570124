// Signal context.
#include "native/base/sample_ring.h"

size_t sample_ring_push(struct sample_ring *ring, const struct raw_sample *sample) {
    uint64_t popped;
    uint64_t position;
    do {
        // In this order, so that `position` is never behind `popped`.
        popped = atomic_load(&ring->popped);
        position = atomic_load(&ring->pushed);
        if (position - popped >= SAMPLE_RING_CAPACITY)
            return 0;
    } while (!atomic_compare_exchange_weak(&ring->pushed, &position, position + 1));

    size_t at = position % SAMPLE_RING_CAPACITY;
    ring->cells[at].sample = *sample;
    atomic_store_explicit(&ring->cells[at].ready, position + 1, memory_order_release);
    return position + 1 - popped;
}

bool sample_ring_pop(struct sample_ring *ring, struct raw_sample *sample) {
    uint64_t position = atomic_load_explicit(&ring->popped, memory_order_relaxed);
    size_t at = position % SAMPLE_RING_CAPACITY;
    if (atomic_load_explicit(&ring->cells[at].ready, memory_order_acquire) != position + 1)
        return false;
    *sample = ring->cells[at].sample;
    atomic_store_explicit(&ring->popped, position + 1, memory_order_release);
    return true;
}
