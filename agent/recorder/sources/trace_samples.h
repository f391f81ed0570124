// Turns traced calls into samples, on the thread that made them. Safe in signal context.
#pragma once

#include "agent/recorder/collector.h"
#include "native/trace/tracer.h"

struct trace_samples {
    struct collector *collector;
    struct probe_table *table; // NULL without uprobes
    struct {
        struct store_event description;
        _Atomic uint32_t event; // 0 until it is needed: a pattern may fit many that never run
        uint32_t name;          // a text in the store
    } functions[TRACE_FUNCTION_LIMIT];
};

// To the `struct trace_samples` whose probes may raise the signal.
extern struct gate trace_samples_gate;

// Returns the function's event, which it adds if need be; 0 if there are too many.
uint32_t trace_samples_event(struct trace_samples *samples, uint32_t function);

// For sample_signal.h.
bool trace_samples_expect_signal(void);
void trace_samples_handle_signal(void *samples, const siginfo_t *info, ucontext_t *context);

// For a thunk_client.
void trace_samples_returned(void *samples, const struct thunk *thunk, uint32_t function,
                            int64_t duration_ns);
long trace_samples_argument_bytes_at(void *samples, uintptr_t pc);

// Queues calls whose stack is not known, with the marker that says why.
void trace_samples_missed(struct trace_samples *samples, uint32_t function, enum gap why,
                          uint32_t count, int64_t total_ns);
