// What the probes' program in the kernel shares with the process, and how the process reads it.
// Safe in signal context.
#pragma once

#include <ucontext.h>

#include "native/trace/tally.h"

enum {
    DUE_ROW_BITS = 8,
    DUE_ROW_LENGTH = 8,
    DUE_HASH_FACTOR = 0x61c88647,
};

// A call that has reached its threshold and ended, and whose thread has been sent the signal.
struct due_call {
    _Alignas(64) _Atomic uint64_t sp; // at its entry and return; 0 while the slot is free
    _Atomic int64_t end_ns;           // written last; whoever makes it 0 owns the slot
    int64_t duration_ns;
    uint64_t entry_pc;
    uint64_t function;
    uint64_t registers; // a hash of them, at the return
    uint64_t is_pair;   // it ended at the entry of a pair's second function
    uint64_t argument;  // which that was given first
};

struct probe_table {
    struct tally tallies[TRACE_FUNCTION_LIMIT];
    struct due_call due[1 << DUE_ROW_BITS][DUE_ROW_LENGTH]; // the row is a hash of `sp`
    _Atomic uint64_t is_on;
    // Calls on stacks in this range are the profiler's own.
    uint64_t own_stacks;
    uint64_t own_stacks_size;
    _Atomic uint64_t raised; // calls that were made due
    _Atomic uint64_t taken;  // those that their thread has taken
};

// Takes a call that ended just where the signal interrupted its thread. Returns false if there is
// none left.
bool probe_table_take(struct probe_table *table, const ucontext_t *context, struct due_call *call);

// Makes a copy of that context stand at the call's entry, from where a walk finds its stack.
void probe_table_rewind(const struct due_call *call, ucontext_t *context);

// Counts the calls that ended before `end_ns` and are still due as missed: their threads block the
// signal.
void probe_table_give_up(struct probe_table *table, int64_t end_ns);

// How many tables that are out of use may still have a signal pending in some thread.
extern atomic_int probe_table_strays;
