// What the counters' control code and their signal handler share.
#pragma once

#include "agent/recorder/sources/source.h"
#include "native/events/perf_event.h"
#include "native/events/perf_names.h"
#include "native/events/sample_signal.h"

// Whoever clears `is_free` owns the other members. The handler only tries.
struct counter_thread {
    atomic_bool is_free;
    struct perf_event perf;
    int64_t reported; // of its count
};

struct counter {
    const struct perf_name *name;
    int64_t period;
    uint32_t event;
    int64_t leftover;               // of ended threads; guarded by the table's lock
    struct counter_thread *threads; // by index
};

struct counters {
    const struct source_setup *setup;
    struct signal_client client;
    struct thread_observer observer;
    size_t open_count; // these two are guarded by the table's lock
    uint32_t threads_unsampled;
    size_t count;
    struct counter items[EVENT_REQUEST_LIMIT];
};

// A signal_client's `handle`.
void counters_handle_signal(void *counters, const siginfo_t *info, ucontext_t *context);
