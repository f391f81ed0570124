// Finds the caller of code that has no unwind data, by following its instructions to their exit.
//
// Only what moves the stack is modelled, and conditions are not: every path out of a function must
// leave the stack as it found it, so any one will do. Stores go to a private list. The caller
// judges each exit that is found. Safe in signal context; it needs about 8 KB of stack.
#pragma once

#include "native/base/memory.h"
#include "native/unwind/x86_64/registers.h"

enum lookahead_way {
    LOOKAHEAD_RETURN,
    LOOKAHEAD_JUMP_BY_REGISTER,
    LOOKAHEAD_JUMP_BY_MEMORY,
    LOOKAHEAD_JUMP_OUT,  // a direct jump out of the range
    LOOKAHEAD_NEW_FRAME, // the `mov rbp, rsp` after a `push rbp`
    LOOKAHEAD_ARRIVAL,   // at the plan's `goal`
};

struct lookahead_exit {
    enum lookahead_way way;
    const struct registers *state; // on reaching the instruction
    uintptr_t target;              // of a jump by register; 0 if unknown
    uintptr_t popped;              // the word just below the stack pointer; 0 if unknown
    bool is_by_import;             // a jump through a pointer at a fixed address
    bool has_passed_call;
    // The caller, on the assumption that a jump is a tail call. Its pc is 0 if unknown.
    struct registers caller;
};

struct lookahead_plan {
    uintptr_t start; // the range of code to follow
    uintptr_t end;
    unsigned budget; // instructions, over all paths
    bool stop_at_calls;
    // Optional: an address at which a frame of this size, ending in the saved fp and the return
    // address, is complete.
    uintptr_t goal;
    size_t frame_size;

    // Returns true to end the search with `exit->caller`, which it may change.
    bool (*accept)(void *argument, struct lookahead_exit *exit);
    void *argument;
};

// `registers` become the caller's if an exit was accepted, and are otherwise unchanged.
bool lookahead_run(const struct memory *memory, const struct lookahead_plan *plan,
                   struct registers *registers);
