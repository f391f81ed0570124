// Turns traced calls into samples, on the thread that made them. Safe in signal context.
#pragma once

#include "agent/recorder/collector.h"
#include "native/trace/tracer.h"

struct trace_samples {
    struct collector *collector;
    struct probe_table *table; // NULL without uprobes
    struct {
        _Atomic uint32_t event;
        _Atomic uint32_t name; // a text in the store
    } functions[TRACE_FUNCTION_LIMIT];
};

// To the `struct trace_samples` whose probes may raise the signal.
extern struct gate trace_samples_gate;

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
