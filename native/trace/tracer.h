// Times the calls of the functions that patterns fit, in the libraries that are loaded and in those
// that come: by uprobes where it may, and otherwise by thunks. There is one tracer at a time.
// Unless said otherwise, calls come from one thread at a time.
#pragma once

#include "native/base/log.h"
#include "native/modules/registry.h"
#include "native/trace/probe_table.h"
#include "native/trace/thunks.h"

struct trace_request {
    const char *pattern;
    int64_t threshold_ns;
};

struct tracer_setup {
    const struct trace_request *requests;
    size_t request_count;
    struct registry *registry;
    int signo;
    // Calls on stacks in this range are the profiler's own.
    uintptr_t own_stacks;
    size_t own_stacks_size;

    // Told of each function once, on any thread, before a call of it is timed. Functions of one
    // name count as one.
    void (*declare)(void *argument, uint32_t function, const char *name, size_t request,
                    const char *engine);
    // As in a thunk_client.
    void (*returned)(void *argument, const struct thunk *thunk, uint32_t function,
                     int64_t duration_ns);
    long (*argument_bytes_at)(void *argument, uintptr_t pc);
    void *argument;
};

// What a function's numbers have gained since the last report.
struct trace_gain {
    uint32_t function;
    const char *name;
    struct tally tally; // in the last report, `entries` is the calls that were not seen to return
    int64_t untimed;
};

struct trace_reader {
    void (*gained)(void *argument, const struct trace_gain *gain);
    void (*note)(void *argument, enum log_level level, const char *text);
    void *argument;
};

// Returns NULL when memory runs out.
struct tracer *tracer_create(const struct tracer_setup *setup);
// NULL without uprobes. The owner handles the signal, and takes the calls that are due from here.
struct probe_table *tracer_probe_table(const struct tracer *tracer);
void tracer_start(struct tracer *tracer);

// Gives up the probes of libraries that are gone.
void tracer_tend(struct tracer *tracer);
// After tracer_halt, it is the last.
void tracer_report(struct tracer *tracer, struct trace_reader reader);

// Returns false if a thunk is stuck, and may still use the tracer.
bool tracer_halt(struct tracer *tracer);
// After tracer_halt, once nobody uses the probe table.
void tracer_destroy(struct tracer *tracer);

// For a runtime that binds `method` to the code at `address`, on any thread. Returns what to bind
// it to. `argument_bytes` is the most that it passes on the stack.
void *tracer_bind(const char *method, void *address, int32_t argument_bytes);
bool tracer_is_running(void);
