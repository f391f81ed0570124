// A perf event of one thread whose samples hold its registers, its kernel stack and a copy of its
// user stack, so that it needs no signal. For one thread at a time.
#pragma once

#include "native/base/guard.h"
#include "native/events/perf_event.h"
#include "native/unwind/x86_64/registers.h"

enum {
    STACK_RING_COPY_SIZE = 32 << 10,
    STACK_RING_KERNEL_DEPTH = 128
};

struct stack_ring {
    struct perf_event perf;
    struct perf_event_mmap_page *pages;
};

struct stack_sample {
    struct registers registers;
    struct guard_stack_copy copy; // its bytes are `record`'s; its size is 0 if the kernel had none
    uint64_t kernel[STACK_RING_KERNEL_DEPTH]; // leaf first
    size_t kernel_depth;
    uint8_t record[UINT16_MAX];
};

// Opens it enabled. The descriptor becomes readable as the ring fills. Returns 0 or an errno.
int stack_ring_open(struct stack_ring *ring, uint32_t type, uint64_t config, int64_t period,
                    pid_t tid);
void stack_ring_close(struct stack_ring *ring);

// Takes the oldest sample. Returns false if there is none.
bool stack_ring_take(struct stack_ring *ring, struct stack_sample *sample);
