// What every source does on a sampled thread: walk, store the stack, queue the sample. The recorder
// thread takes it from there. All but the first two are safe in signal context.
#pragma once

#include "agent/hotspot/call_sites.h"
#include "agent/recorder/relay.h"
#include "agent/recorder/walk.h"
#include "agent/samples/store.h"
#include "native/base/scratch.h"
#include "native/base/wakeup.h"
#include "native/events/thread_table.h"

// Large, and mostly untouched.
struct collector {
    struct walk_setup walk;
    size_t depth;
    int signo;
    bool sees_kernel; // CPU samples come with kernel frames
    struct store *store;
    size_t store_size;
    struct relay *relay; // under `straddle run`, whose store it then is; else NULL
    struct thread_table *threads;
    _Atomic uint32_t default_labels; // of the threads that have none
    struct wakeup *wakeup;           // set when the recorder should not wait for its next round
    struct scratch scratch;
    struct walk_comparison comparison;
    struct unwind_cache cache;
    uint64_t call_sites[CALL_SITES_SIZE / sizeof(uint64_t)];
};

// `vm` is NULL without a JVM. Returns NULL when memory runs out.
struct collector *collector_create(const struct options *options, const struct module_map *modules,
                                   struct hotspot *vm, struct relay *relay, struct wakeup *wakeup);
void collector_destroy(struct collector *collector);

// Each walk returns a stored stack, which is never 0.

// Call these two under the guard. `memory` is a slot's of the collector's scratch.
uint32_t collector_walk(struct collector *collector, const ucontext_t *context, void *memory);
// For another thread, which stands at `registers`. `java_thread` may be 0.
uint32_t collector_walk_other(struct collector *collector, const struct registers *registers,
                              uintptr_t java_thread, void *memory);

// Walks the code that a signal interrupted, from its handler. It takes its own scratch and guard.
uint32_t collector_walk_in_handler(struct collector *collector, const ucontext_t *context);

enum collector_leaf {
    LEAF_CALLER, // whoever called into the agent, as into a hook
    LEAF_JAVA,   // the Java method nearest the leaf, as for a JVMTI event; LEAF_CALLER without one
};

// Walks the calling thread, from anywhere. It takes its own scratch and guard, and keeps errno.
uint32_t collector_walk_here(struct collector *collector, enum collector_leaf leaf);

// The stack with the kernel's `addresses`, leaf first, on top. It changes them.
uint32_t collector_add_kernel(struct collector *collector, uint32_t stack, uint64_t *addresses,
                              size_t count);

// A sample of this moment, of the thread with this index, with that thread's labels.
struct raw_sample collector_sample(const struct collector *collector, uint32_t thread,
                                   uint32_t event, uint32_t stack, uint32_t count, int64_t weight);

// Returns false if the queue is full. A sample is then counted as lost, and a release is dropped.
bool collector_queue(struct collector *collector, struct raw_sample sample);
