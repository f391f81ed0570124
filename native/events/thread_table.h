// The threads of this process during one recording, each under a small index.
//
// Threads come from the thread hook and, for those it misses, from a scan of /proc. An index stays
// taken after its thread ends, until the owner frees it. Any thread may call, but only
// thread_table_self in signal context. Nothing here allocates on the threads that it follows.
#pragma once

#include <stdatomic.h>

#include "native/base/vec.h"

// Index 0 is no thread. The CPU time of threads past the capacity shows as unsampled.
enum {
    THREAD_TABLE_CAPACITY = 1 << 16
};

struct thread_names {
    pid_t tid;
    char os_name[16];
    char runtime_name[160]; // from the language runtime; empty if it does not know the thread
    int64_t runtime_id;
    uintptr_t runtime_handle; // the runtime's own structure, which may have been freed; or 0
};

// Called under the table's lock.
struct thread_observer {
    // `is_new`: the thread began after the observer did.
    void (*added)(void *argument, uint32_t index, pid_t tid, bool is_new);
    void (*ended)(void *argument, uint32_t index);
    void *argument;
    void (*named)(void *argument, uint32_t index); // optional; by the runtime
};

struct thread_table {
    pthread_mutex_t lock;
    const struct thread_observer *observers[8];
    _Atomic uint32_t end; // one past the highest index so far
    bool frees_itself;    // for an owner that has no use for an index once its thread has ended
    uint32_t first_free;
    uint32_t live_count;
    uint32_t scan_count;
    uint32_t buckets[4096];
    _Atomic pid_t live_tids[THREAD_TABLE_CAPACITY]; // 0 unless the thread is live
    _Atomic uint32_t labels[THREAD_TABLE_CAPACITY]; // the owner's to interpret; 0 at first
    // CPU time in signal handlers' walks, for walk_pace.h. It only grows, by the thread itself.
    int64_t walked_ns[THREAD_TABLE_CAPACITY];
    struct {
        struct thread_names names; // `tid` is 0 while free
        uint32_t next;             // in its bucket, or among the free
        uint32_t last_scan;
    } entries[THREAD_TABLE_CAPACITY];
};

typedef VEC(uint32_t) thread_list;

// Returns NULL when memory runs out.
struct thread_table *thread_table_create(void);
void thread_table_destroy(struct thread_table *table);

// The observer is told of the live threads at once, and that each has ended when it is removed. It
// must live until then.
void thread_table_observe(struct thread_table *table, const struct thread_observer *observer);
void thread_table_unobserve(struct thread_table *table, const struct thread_observer *observer);

// The two calls of a thread_listener.
void thread_table_add_self(void *table);
void thread_table_end_self(void *table);

// Adds and ends threads to match /proc. Unless `thorough`, it does nothing while the counts agree.
// One thread scans, lists and frees.
void thread_table_scan(struct thread_table *table, bool thorough);
// Appends the ended threads that the kernel has forgotten too.
void thread_table_list_gone(struct thread_table *table, thread_list *gone);
void thread_table_free(struct thread_table *table, uint32_t index);

void thread_table_each_live(struct thread_table *table,
                            void (*visit)(void *argument, uint32_t index), void *argument);

// An OS thread keeps its first runtime id, so `main` does not become `DestroyJavaVM`.
void thread_table_set_name(struct thread_table *table, pid_t tid, const char *name,
                           int64_t runtime_id, uintptr_t runtime_handle);
void thread_table_set_labels(struct thread_table *table, pid_t tid, uint32_t labels);
struct thread_names thread_table_names(struct thread_table *table, uint32_t index);

// The same for a caller that holds the lock. The OS name is as it was last read, unless `is_fresh`.
const struct thread_names *thread_table_names_held(struct thread_table *table, uint32_t index,
                                                   bool is_fresh);

// The calling thread's index, or 0.
uint32_t thread_table_self(const struct thread_table *table);
