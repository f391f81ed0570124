// Turns a followed process's own numbers for threads and images into those that all of `straddle
// run` shares.
#pragma once

#include "agent/samples/shared.h"
#include "native/modules/registry.h"

// Large, and mostly untouched. A forked child goes on with its copy.
struct relay {
    struct shared *shared;
    uint32_t process_key; // the label of this process, as texts
    uint32_t process_name;
    uint64_t address_salt; // keeps apart the blocks that processes have at one address
    struct thread_table *table;
    struct thread_observer observer;
    _Atomic uint32_t threads[THREAD_TABLE_CAPACITY];
    _Atomic uint32_t images[REGISTRY_IMAGE_LIMIT]; // 0 until the command knows it
};

// Call this in each process, before it samples.
void relay_begin_process(struct relay *relay);

// Keeps the table's threads in the shared block, until relay_leave_threads.
void relay_follow_threads(struct relay *relay, struct thread_table *table);
void relay_leave_threads(struct relay *relay);
