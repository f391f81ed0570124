// Moves samples from the store's queue into the profile, with their stacks and threads named. For
// one thread at a time, under the guard.
#pragma once

#include "agent/samples/live.h"
#include "agent/samples/lock_names.h"
#include "agent/samples/stack_names.h"
#include "agent/samples/workers.h"
#include "native/events/thread_table.h"

// The events that are aside reach the profile's `intercept` with this added to their id in the
// store.
enum {
    INTAKE_ASIDE = 1 << 24
};

// A sample whose stack waits for better names.
struct waiting_sample {
    struct raw_sample raw; // its thread is the profile's already
    uint64_t questions;    // that must be settled first
    int64_t since_ns;
};

// Set the first members, and zero the rest. It takes over `frames`; the others stay the caller's.
struct intake {
    struct profile *profile;
    struct store *store;
    struct thread_table *threads; // or NULL, for those of other processes:
    struct thread_names (*describe_thread)(const struct intake *intake, uint32_t index);
    struct frame_names *frames;
    struct lock_names locks;
    int64_t start_ns;    // the profile's, on the monotonic clock
    size_t memory_limit; // of the profile
    bool expects_kernel; // so its symbols are read early, while the helper works

    struct stack_names stacks;
    bool is_full;
    uint32_t events_seen;
    struct {
        uint32_t id; // in the profile
        struct live *live;
    } events[STORE_EVENT_LIMIT];
    struct idmap label_ids;
    struct workers workers;
    VEC(uint32_t) thread_ids; // the profile's, by index in `threads`; 0 until it has a sample
    thread_list gone;
    VEC(struct waiting_sample) waiting;
    uint64_t impatient_count; // samples that went in before their better names came
};

void intake_deinit(struct intake *intake);

// Gives the profile the store's new events, in their order. A drain begins with this.
void intake_declare_events(struct intake *intake);

// Takes what is queued, and frees the entries of ended threads. It blocks for at most `wait_ns` for
// better names. Samples that have waited for `patience_ns` go in without them.
void intake_drain(struct intake *intake, int64_t wait_ns, int64_t patience_ns);

// Forgets the live blocks of the event of this name that is aside.
void intake_forget_aside(struct intake *intake, const char *name);

// Reads again the names of sampled threads: all of them, or those first sampled from `first_id` on.
void intake_refresh_names(struct intake *intake, uint32_t first_id);
