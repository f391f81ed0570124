// What the parts of the `nativelock` source share. Its hooks run on any thread, and those that wake
// also in signal handlers.
#pragma once

#include "agent/recorder/sources/nativelock_table.h"
#include "agent/recorder/sources/source.h"
#include "agent/samples/lock_names.h"
#include "native/base/gate.h"
#include "native/hooks/imports.h"

enum {
    NATIVELOCK_WAITS = 1,
    NATIVELOCK_WAKERS = 2,
    NATIVELOCK_HELD = 4
};

// What a wait's samples have in common.
struct lock_subject {
    uint64_t address;
    enum lock_kind kind;
    bool is_for_work;
};

// The wait that a thread is in. Whoever replaces `since_ns` accounts for the time since then. The
// rest is written while that is 0.
struct lock_slot {
    _Atomic int64_t since_ns;
    const struct lock_wait *wait; // for comparison alone
    pid_t tid;
    uint32_t stack; // or 0, and then:
    struct registers caller;
    struct lock_subject subject;
};

// Large, and mostly untouched.
struct nativelock {
    const struct source_setup *setup;
    struct collector *collector;
    bool (*is_own_thread)(void); // a plain read
    int64_t interval_ns;
    int64_t start_ns;
    uint32_t event;
    uint32_t wait_event;
    uint32_t held_event;
    uint64_t woken_by; // a frame
    struct lock_slot slots[THREAD_TABLE_CAPACITY];
};

extern struct gate nativelock_gate;
// These two are read outside the gate, and so never go away. The table outlives a recording.
extern atomic_int nativelock_mode __attribute__((visibility("hidden")));
extern struct lock_table nativelock_table __attribute__((visibility("hidden")));
extern struct lock_table *_Atomic nativelock_shared_table; // under `straddle run`; else NULL

// Each list ends with a hook without a name. Only `wakers` and `held` need the last two.
extern struct import_hook nativelock_wait_hooks[];
extern struct import_hook nativelock_release_hooks[];
extern struct import_hook nativelock_try_hooks[];

static inline int nativelock_wants(void) {
    return atomic_load_explicit(&nativelock_mode, memory_order_relaxed);
}

// Whether the lock has had a waiter. Only `wakers` and `held` keep track.
static inline bool nativelock_is_contended(uint64_t address) {
    return lock_table_find(&nativelock_table, address);
}

// All that follows keeps errno.

// One blocking call, on its thread's stack. Set `subject`, and zero the rest.
struct lock_wait {
    struct lock_subject subject;

    uint32_t opening; // 0 if it is not timed
    uint32_t thread;
    uint32_t stack;
    uint32_t wakes;
    struct lock_entry *entry; // that counts it as a waiter, or NULL
    int64_t threshold_ns;
    int64_t start_ns;
};

enum lock_outcome {
    LOCK_WOKEN,
    LOCK_NOT_WOKEN, // by a timeout or a signal, or it had no need to sleep
    LOCK_REFUSED,   // the call was an error, and no wait
    LOCK_ABANDONED, // by cancellation or longjmp
};

// `frame` is the hook's frame address.
void nativelock_begin(struct lock_wait *wait, const void *frame);
void nativelock_end(const struct lock_wait *wait, enum lock_outcome outcome);
// Queues a sample of the thread with this index. Call it inside the gate.
void nativelock_queue(struct nativelock *source, uint32_t thread, struct lock_subject subject,
                      uint32_t stack, int64_t weight_ns);

// Call this before waking those who wait on `address`.
void nativelock_waking(uint64_t address, enum lock_kind kind);

// Call these after taking a lock, before releasing it, and after that with what the second gave.
void nativelock_acquired(uint64_t address);
int64_t nativelock_releasing(uint64_t address);
void nativelock_released(uint64_t address, int64_t held_ns);
