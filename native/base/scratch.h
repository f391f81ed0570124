// Stacks and working memory for walks, so that a walk needs little of its thread's own stack. Any
// thread may run on one, in signal context too; nobody waits.
#pragma once

#include <stdatomic.h>
#include <ucontext.h>

#include "native/base/pages.h"

enum {
    SCRATCH_SLOTS = 256,
    SCRATCH_STACK = 128 * 1024
};

// Each slot is a stack and then its memory. Only the lowest few are ever touched.
struct scratch {
    char *slots;
    size_t slot_size;
    atomic_bool taken[SCRATCH_SLOTS];
};

// `scratch` must be zeroed. Returns false when memory runs out.
static inline bool scratch_init(struct scratch *scratch, size_t memory_size) {
    scratch->slot_size = (SCRATCH_STACK + memory_size + 4095) & ~(size_t)4095;
    scratch->slots = pages_reserve(SCRATCH_SLOTS * scratch->slot_size);
    return scratch->slots;
}

static inline void scratch_deinit(struct scratch *scratch) {
    pages_release(scratch->slots, SCRATCH_SLOTS * scratch->slot_size);
}

// Calls `function` on a slot's stack, with its memory. Returns false if all slots are taken.
bool scratch_run(struct scratch *scratch, void (*function)(void *argument, void *memory),
                 void *argument);

// The same from a signal's handler, with `function` under the guard.
bool scratch_run_in_handler(struct scratch *scratch, const ucontext_t *context,
                            void (*function)(void *argument, void *memory), void *argument);
