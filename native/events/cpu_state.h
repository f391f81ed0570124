// What the CPU sampler's control code and its signal handler share.
#pragma once

#include "native/events/cpu_sampler.h"
#include "native/events/sample_signal.h"
#include "native/events/walk_pace.h"

enum cpu_thread_state {
    CPU_THREAD_OFF,
    CPU_THREAD_IDLE,
    CPU_THREAD_BUSY
};

// Whoever moves `state` from IDLE to BUSY owns the other fields. The handler only tries.
struct cpu_thread {
    _Atomic enum cpu_thread_state state;
    pid_t tid;
    struct perf_event perf;
    int timer;             // -1 for none
    bool perf_sees_kernel; // so a timer is not needed
    bool had_perf;
    bool has_spare_timer;  // made by the handler, and so not counted
    bool period_is_random; // until the first sample
    struct walk_pace pace;
    uint32_t skipped; // signals that came while it rested
    // Readings of the thread's CPU clock:
    int64_t start_ns;
    int64_t latest_ns;
    int64_t silent_since_ns; // `latest_ns` when the recorder last found it silent
    int64_t reported_ns;     // what the consumer has been told of, shifted by the random phase
};

struct cpu_sampler {
    struct cpu_options options;
    struct cpu_consumer consumer;
    struct thread_table *table;
    struct scratch *scratch;
    struct signal_client client;
    struct thread_observer observer;
    uintptr_t create_start; // the code of pthread_create
    uintptr_t create_end;
    _Atomic int64_t rounded_off_ns; // from the samples of all threads, and not yet given to one

    // Guarded by the table's lock.
    struct cpu_report report;
    size_t perf_count;
    size_t timer_count;
    uint64_t phase;
    int64_t process_start_ns;
    int64_t covered_ns; // of threads that are no longer sampled

    struct cpu_thread threads[THREAD_TABLE_CAPACITY];
};

// A signal_client's `handle`.
void cpu_handle_signal(void *sampler, const siginfo_t *info, ucontext_t *context);

// Reports `count` intervals as missed, if there are any. The caller owns `thread`.
void cpu_report_missed(struct cpu_sampler *sampler, struct cpu_thread *thread, enum cpu_miss why,
                       int64_t count);

// Reports `count` intervals on the stack of the calling thread, which owns `thread` and is that
// thread. Not for signal context.
void cpu_report_here(struct cpu_sampler *sampler, struct cpu_thread *thread, int64_t count);

static inline bool cpu_thread_try_own(struct cpu_thread *thread) {
    enum cpu_thread_state idle = CPU_THREAD_IDLE;
    return atomic_compare_exchange_strong(&thread->state, &idle, CPU_THREAD_BUSY);
}

// Whole intervals that the thread has run and that are not reported yet, with `slack_ns` added.
static inline int64_t cpu_thread_owed(const struct cpu_sampler *sampler,
                                      const struct cpu_thread *thread, int64_t slack_ns) {
    return (thread->latest_ns - thread->reported_ns + slack_ns) / sampler->options.interval_ns;
}

// The caller owns `thread`.
void cpu_thread_end_random_period(const struct cpu_sampler *sampler, struct cpu_thread *thread);
