// The way from a hook or callback, which takes no argument of ours, into state that comes and goes.
//
// A gate is static, and a zeroed one is closed. Any thread may enter, in signal context too, and
// again while inside; nobody waits. Never stay inside across a call of the host's that may block or
// not return: leave, enter again, and compare gate_opening. In a forked child every gate is closed.
//
//     SCOPED_GATE(struct my_source, source, &gate);
//     if (source) ...
#pragma once

#include <stdatomic.h>

#include "native/base/util.h"

struct gate {
    void *_Atomic state;
    _Atomic uint32_t opening;
    _Atomic uint32_t process;
    // Threads count themselves in on different cache lines.
    struct {
        _Alignas(64) atomic_int inside;
    } lanes[16];
};

// These two are for one thread at a time, and not for signal context. `state` is not NULL.
void gate_open(struct gate *gate, void *state);
// Waits up to two seconds for those inside. If it returns false, one may still use the state.
bool gate_close(struct gate *gate);

// Returns the state, and gate_leave must then follow on this thread; or NULL.
void *gate_enter(struct gate *gate);
void gate_leave(struct gate *gate);

// A hint, for fast paths: it is one load, and still true in a forked child.
static inline bool gate_may_be_open(const struct gate *gate) {
    return atomic_load_explicit(&gate->state, memory_order_relaxed);
}

// How often it has been opened. Inside, this tells one state from the next at the same address.
static inline uint32_t gate_opening(const struct gate *gate) {
    return atomic_load_explicit(&gate->opening, memory_order_relaxed);
}

// Declares `type *name`, which is NULL if the gate is closed, and leaves at the end of the scope.
// NOLINTBEGIN(bugprone-macro-parentheses): it declares `name`
#define SCOPED_GATE(type, name, the_gate)                                                          \
    type *name = gate_enter(the_gate);                                                             \
    struct gate *name##_gate CLEANUP(gate_cleanup) __attribute__((unused)) =                       \
        name ? (the_gate) : NULL
// NOLINTEND(bugprone-macro-parentheses)

static inline void gate_cleanup(struct gate **gate) {
    if (*gate)
        gate_leave(*gate);
}

// For gate.c: a number of this process's, which reads as 0 in a forked child.
extern _Atomic uint32_t *_Atomic gate_process;
