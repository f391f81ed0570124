// Finishes samples of native locks with what takes symbols: the lock's name, and whether a wait was
// one for work. For the one thread that names frames, under the guard.
#pragma once

#include "agent/profile/profile.h"
#include "native/modules/registry.h"

// What was waited on. It is the raw sample's `size`.
enum lock_kind {
    LOCK_CERTAIN, // the sample's event is right
    LOCK_SEMAPHORE,
    LOCK_FUTEX,
};

#define LOCK_WOKEN_BY "[woken by]"

// Set the first member, and zero the rest.
struct lock_names {
    struct registry *registry;

    struct idmap names; // texts, by address
    size_t unnamed_count;
    struct idmap purposes; // by stack
};

void lock_names_deinit(struct lock_names *names);

// Adds the label `lock`, and moves a wait for work to `wait_event`.
void lock_names_finish(struct lock_names *names, struct profile *profile,
                       struct profile_sample *sample, uint32_t wait_event);
