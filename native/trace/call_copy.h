// A call in another process that has reached its threshold, with a copy of its stack, and the BPF
// ring buffer through which it comes. For one thread at a time.
#pragma once

#include "native/unwind/x86_64/registers.h"

enum {
    CALL_COPY_PAGE = 4096,
    CALL_COPY_SIZE = 9 * CALL_COPY_PAGE,
    CALL_RING_SIZE = 32 << 20,
};

struct call_copy {
    uint32_t tid; // these two are written as one
    uint32_t pid;
    int64_t end_ns;
    int64_t duration_ns;
    uint64_t function;
    uint64_t argument; // for a pair
    uint64_t pc;       // the function's entry; for a pair, that of the second
    uint64_t sp;
    uint64_t saved[6]; // the callee-saved registers, in the kernel's order
    uint64_t size;
    char bytes[CALL_COPY_SIZE]; // from the start of the page that `sp` is in
};

struct registers call_copy_registers(const struct call_copy *call);

// It stays mapped as long as the process lives. A zeroed one is empty.
struct call_ring {
    uint64_t *consumed;
    const uint64_t *produced;
    const char *data;
};

// Returns false with errno set.
bool call_ring_map(struct call_ring *ring, int map_fd);
// The oldest call, valid until it is dropped; or NULL.
const struct call_copy *call_ring_peek(const struct call_ring *ring);
void call_ring_drop(const struct call_ring *ring);
