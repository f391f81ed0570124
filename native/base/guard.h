// Reads of memory that may not be there. Safe in signal context.
//
// Between guard_begin and guard_end a read is a plain load, and our fault handler, on top of the
// host's, turns a fault into a failed read. Elsewhere, and whenever that handler cannot be on top,
// the kernel does the read: as safe, and a hundred times slower.
#pragma once

#include <signal.h>

#include "native/base/util.h"
#include "native/base/x86_64/guard_load.h"

enum guard_policy {
    GUARD_KERNEL_READS, // install no handler
    // Install ours only over another. A JVM that found ours at its start would hand its crashes to
    // it, and write no crash log.
    GUARD_OVER_HANDLER,
    GUARD_ALWAYS,
};

extern SIGNAL_SAFE_TLS bool guard_is_direct;
// How many of this thread's reads have failed, for callers of those below that give 0.
extern SIGNAL_SAFE_TLS volatile unsigned guard_failures;

void guard_set_policy(enum guard_policy policy);

// `blocked` is the thread's signal mask, or NULL if the fault signals are known to be open. They
// are opened if need be, so pass a mask only in a signal handler, whose return restores it.
// Returns what to pass to guard_end.
bool guard_begin(const sigset_t *blocked);

static inline void guard_end(bool outer) {
    guard_is_direct = outer;
}

// A thread's stack as it was, from its stack pointer on.
struct guard_stack_copy {
    uintptr_t address;
    const char *bytes;
    size_t size;
    size_t missing; // of the stack past it, which may have changed since
    bool outer;
};

// Until guard_leave_copy, reads of that stack come from the copy, or fail where it is missing. Call
// these between guard_begin and guard_end.
void guard_enter_copy(struct guard_stack_copy *copy);
void guard_leave_copy(const struct guard_stack_copy *copy);
// Whether a copy is in use that ends before this stack pointer. One also ends at an untouched page.
bool guard_copy_lacks(uintptr_t sp);

bool guard_copy(void *to, uintptr_t from, size_t size);

// Calls foreign code, and abandons it if it faults. Returns false in that case. The code must hold
// no lock. Faults are contained only where `guard_is_direct`.
bool guard_call(void (*function)(void *), void *argument);

static inline bool guard_read_word(uintptr_t address, uintptr_t *value) {
    return LIKELY(guard_is_direct) ? guard_load_word(address, value)
                                   : guard_copy(value, address, sizeof *value);
}

// The following give 0 for unreadable memory, so that a chain of reads fails as a whole.

static inline uintptr_t guard_word(uintptr_t address) {
    uintptr_t value;
    return guard_read_word(address, &value) ? value : 0;
}

// `size` is 1, 2 or 4, and `address` a multiple of it.
static inline uint32_t guard_small(uintptr_t address, unsigned size) {
    uintptr_t word = guard_word(address & ~(uintptr_t)7) >> 8 * (address & 7);
    return (uint32_t)(word & ((UINT64_C(1) << 8 * size) - 1));
}

static inline int32_t guard_int(uintptr_t address) {
    return (int32_t)guard_small(address, 4);
}
