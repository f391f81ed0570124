// Walks a copy of another process's stack, by the unwind data in its files. For one thread at a
// time, under the guard.
#pragma once

#include "agent/cli/outside/processes.h"
#include "native/unwind/unwind.h"

enum {
    COPY_WALK_STEP_LIMIT = 1 << 18 // more frames than a copy holds
};

struct stack_copy {
    struct registers registers;
    uintptr_t address; // of the first byte
    const void *bytes;
    size_t size;
};

// Set the first two members, and zero the rest.
struct copy_walker {
    struct processes *processes;
    size_t depth;

    struct unwind_cache cache;
    size_t count;
    uint64_t frames[COPY_WALK_STEP_LIMIT + 1]; // leaf first
    bool was_cut;                              // the last stack went on past its copy
};

// Returns a stored stack.
uint32_t copy_walk(struct copy_walker *walker, const struct process *process,
                   const struct stack_copy *copy);
