// The ring's layout is in the kernel's Documentation/bpf/ringbuf.rst.
#include "native/trace/call_copy.h"

#include <sys/mman.h>

enum {
    HEADER_SIZE = 8
};

#define BUSY_BIT (UINT32_C(1) << 31)

struct registers call_copy_registers(const struct call_copy *call) {
    static const uint8_t order[] = {REGISTER_R15, REGISTER_R14, REGISTER_R13,
                                    REGISTER_R12, REGISTER_FP,  REGISTER_RBX};
    struct registers registers = {.interrupted = true};
    for (size_t i = 0; i < ARRAY_LEN(order); i++)
        registers_set(&registers, order[i], call->saved[i]);
    registers_set(&registers, REGISTER_PC, call->pc);
    registers_set(&registers, REGISTER_SP, call->sp);
    return registers;
}

// The data is mapped twice over, so that no record wraps.
bool call_ring_map(struct call_ring *ring, int map_fd) {
    size_t page = (size_t)getpagesize();
    void *ours = mmap(NULL, page, PROT_READ | PROT_WRITE, MAP_SHARED, map_fd, 0);
    char *theirs =
        mmap(NULL, page + 2 * (size_t)CALL_RING_SIZE, PROT_READ, MAP_SHARED, map_fd, (off_t)page);
    if (ours == MAP_FAILED || theirs == MAP_FAILED)
        return false;
    *ring = (struct call_ring){ours, (const uint64_t *)theirs, theirs + page};
    return true;
}

const struct call_copy *call_ring_peek(const struct call_ring *ring) {
    if (!ring->data || *ring->consumed >= __atomic_load_n(ring->produced, __ATOMIC_ACQUIRE))
        return NULL;
    const char *header = ring->data + *ring->consumed % CALL_RING_SIZE;
    bool is_busy = __atomic_load_n((const uint32_t *)header, __ATOMIC_ACQUIRE) & BUSY_BIT;
    return is_busy ? NULL : (const struct call_copy *)(header + HEADER_SIZE);
}

void call_ring_drop(const struct call_ring *ring) {
    __atomic_store_n(ring->consumed, *ring->consumed + HEADER_SIZE + sizeof(struct call_copy),
                     __ATOMIC_RELEASE);
}
