// What the wall-clock sampler's ticker and its signal handler share.
#pragma once

#include "agent/recorder/sources/source.h"
#include "native/events/blocked_thread.h"
#include "native/events/sample_signal.h"
#include "native/events/walk_pace.h"

// Guarded by the thread table's lock, but for the atomic members and `pace`.
struct wall_thread {
    _Atomic uint32_t owed; // ticks at which it ran, and whose stack its handler has yet to take
    atomic_int timer;      // its id plus one; 0 for none
    atomic_bool is_idle;
    bool is_chosen; // by the filter
    int64_t checked_tick;
    int64_t ran_tick;
    int64_t owed_since_tick;
    int64_t named_tick;
    int64_t cpu_ns; // -1 before the first look
    uint32_t stack; // where it was blocked at `cpu_ns`; 0 if it ran
    enum thread_state state;
    struct walk_pace pace; // the handler's, while there is a timer
};

struct wall {
    const struct source_setup *setup;
    struct collector *collector;
    uint32_t event;
    int64_t interval_ns;
    bool counts_running;
    uint32_t state_key;
    uint32_t state_texts[THREAD_STATE_COUNT];

    struct signal_client client;
    struct thread_observer observer;
    pthread_t ticker;
    struct wakeup wakeup;
    atomic_bool should_stop;
    int64_t start_ns;
    size_t timer_count; // guarded by the table's lock

    struct wall_thread threads[THREAD_TABLE_CAPACITY];
};

// Both are safe in signal context.
void wall_queue(struct wall *wall, uint32_t thread, uint32_t stack, enum thread_state state,
                int64_t ticks);
// A signal_client's `handle`.
void wall_handle_signal(void *wall, const siginfo_t *info, ucontext_t *context);
