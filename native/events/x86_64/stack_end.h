// Finds where a thread's stack ends, by the descriptor that glibc puts there, or by a gap. Under
// the guard.
#pragma once

#include <pthread.h>

#include "native/base/guard.h"

// Returns how much of the `most` bytes from `sp` on is stack; `most` if it finds no end. It looks
// once in each page, where the calling thread has its own descriptor.
static inline size_t stack_end_distance(uintptr_t sp, size_t most) {
    enum {
        PAGE = 4096,
        SELF_WORD = 2,
        CANARY_WORD = 5
    };
    const uintptr_t *own = (const uintptr_t *)pthread_self();
    for (size_t distance = ((uintptr_t)own - sp) % PAGE; distance < most; distance += PAGE) {
        uintptr_t words[CANARY_WORD + 1];
        if (!guard_copy(words, sp + distance, sizeof words) ||
            (words[0] == sp + distance && words[SELF_WORD] == words[0] &&
             words[CANARY_WORD] == own[CANARY_WORD]))
            return distance;
    }
    return most;
}
