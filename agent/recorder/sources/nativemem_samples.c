// Signal context.
#include "agent/recorder/sources/nativemem_state.h"

#include <errno.h>

#define NAP_NS (200 * NS_PER_US)

struct gate nativemem_gate;

bool nativemem_nap(int *naps) {
    if (++*naps > NS_PER_S / NAP_NS || !gate_may_be_open(&nativemem_gate))
        return false;
    int saved_errno = errno;
    syscall(SYS_nanosleep, &(struct timespec){0, NAP_NS}, NULL);
    errno = saved_errno;
    return true;
}

static bool is_crowded(const struct sample_ring *ring) {
    uint64_t popped = ring->popped;
    return ring->pushed - popped > SAMPLE_RING_CAPACITY / 2;
}

// A lost release would show as a leak, so we wait for the recorder. But it may need a lock that the
// host holds: after one wait in vain, nobody waits until it is back.
static bool queue(struct nativemem *source, struct raw_sample sample) {
    struct collector *collector = source->collector;
    int saved_errno = errno;
    if (source->is_jammed && !is_crowded(&collector->store->ring))
        source->is_jammed = false;
    for (int naps = 0;
         is_crowded(&collector->store->ring) && !source->is_jammed && !source->is_own_thread();) {
        wakeup_set(collector->wakeup);
        if (!nativemem_nap(&naps))
            source->is_jammed = true;
    }
    bool is_queued = collector_queue(collector, sample);
    errno = saved_errno;
    return is_queued;
}

void nativemem_allocated(struct nativemem *source, uint64_t address, uint64_t size,
                         int64_t weight) {
    struct collector *collector = source->collector;
    uint32_t stack = collector_walk_here(collector, LEAF_CALLER);
    struct raw_sample sample = collector_sample(collector, thread_table_self(collector->threads),
                                                source->event, stack, 1, weight);
    sample.address = address;
    sample.size = (int64_t)size;
    queue(source, sample);
}

void nativemem_released(struct nativemem *source, uint64_t address, int64_t size) {
    if (source->follows_frees &&
        !queue(source,
               (struct raw_sample){.event = source->event, .address = address, .size = size}))
        source->lost_releases++;
}
