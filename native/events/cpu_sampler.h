// Samples every thread's CPU time.
//
// perf events or CPU timers say when to look. The thread's CPU clock says how many intervals a look
// is worth, so signals that are late, merged or skipped cost no time, and what no signal covered is
// known. One sampler runs in a process at a time.
#pragma once

#include <ucontext.h>

#include "native/base/error.h"
#include "native/base/scratch.h"
#include "native/events/perf_event.h"
#include "native/events/thread_table.h"

enum cpu_engine {
    CPU_ENGINE_PERF,      // perf events, with kernel stacks
    CPU_ENGINE_PERF_USER, // perf events for user time, timers for kernel time
    CPU_ENGINE_TIMER,
};

enum cpu_miss {
    CPU_MISS_UNSAMPLED,
    CPU_MISS_SIGNAL_BLOCKED,
    CPU_MISS_NO_SCRATCH,
};

struct cpu_sample {
    ucontext_t *context;
    uint32_t thread;
    uint32_t count;                // of intervals
    const struct perf_event *perf; // may hold a kernel stack for each
    void *scratch;                 // a slot's memory, the consumer's for this call
};

// All calls may come in signal context, `sampled` under the guard and on a stack of 128 KB.
struct cpu_consumer {
    void (*sampled)(void *argument, const struct cpu_sample *sample);
    void (*missed)(void *argument, uint32_t thread, enum cpu_miss why, uint32_t count);
    // Whether this is code of the language runtime, whose signal handlers no wait depends on.
    bool (*is_runtime_code)(void *argument, uintptr_t address);
    void *argument;
};

struct cpu_options {
    int64_t interval_ns;
    enum cpu_engine engine; // the best one to try
    int signo;
};

// What the sampler had to do without.
struct cpu_report {
    enum cpu_engine engine;
    int perf_errno;            // why the engine is not the one that was asked for, or 0
    uint32_t threads_on_timer; // that should have had a perf event
    uint32_t threads_unsampled;
};

struct cpu_sampler;

// Sampling is live on return. `threads` and `scratch` must outlive it.
struct cpu_sampler *cpu_sampler_start(const struct cpu_options *options,
                                      struct cpu_consumer consumer, struct thread_table *threads,
                                      struct scratch *scratch, struct error *error);

struct cpu_report cpu_sampler_report(struct cpu_sampler *sampler);

// Call this often, and `thorough` about once a second. It takes the signal back from a host that
// replaced our handler.
void cpu_sampler_tend(struct cpu_sampler *sampler, bool thorough);

// Reports all time not yet covered. Returns false if a handler is stuck and may still call the
// consumer; neither the sampler nor the consumer may then be freed.
bool cpu_sampler_stop(struct cpu_sampler *sampler);
void cpu_sampler_destroy(struct cpu_sampler *sampler);
