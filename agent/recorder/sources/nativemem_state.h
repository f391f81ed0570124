// What the parts of the `nativemem` source share. Its hooks run on any thread, in any context.
#pragma once

#include "agent/recorder/sources/source.h"
#include "native/base/address_set.h"
#include "native/base/gate.h"
#include "native/base/range_set.h"
#include "native/hooks/imports.h"

// Large, and mostly untouched.
struct nativemem {
    const struct source_setup *setup;
    struct collector *collector;
    bool (*is_own_thread)(void); // a plain read
    uint32_t event;
    bool follows_frees;
    atomic_bool is_jammed; // a wait for room in the queue was in vain

    _Atomic uint64_t unfollowed_blocks;
    _Atomic uint64_t lost_releases;
    _Atomic uint64_t missed_mappings;

    _Atomic uintptr_t mappings_holder;
    atomic_bool mappings_are_stuck;
    // The anonymous mappings that were made during the recording.
    struct range_set usable;
    struct range_set reserved; // never accessible so far
};

extern struct gate nativemem_gate;
// The heap blocks whose release is awaited. Anyone may look; only those inside the gate change it.
extern struct address_set nativemem_blocks __attribute__((visibility("hidden")));

// Each list ends with a hook without a name.
extern struct import_hook nativemem_malloc_hooks[];
// In glibc and libstdc++, what these functions do is a call of malloc, realloc or free.
extern struct import_hook nativemem_extra_hooks[];
extern struct import_hook nativemem_mapping_hooks[];

// These are for use inside the gate, and keep errno.

// Takes the caller's stack. `address` is 0 for a block that is not followed.
void nativemem_allocated(struct nativemem *source, uint64_t address, uint64_t size, int64_t weight);
// Call this before another thread can get the memory. For `size`, see live.h.
void nativemem_released(struct nativemem *source, uint64_t address, int64_t size);
// Sleeps for a moment. Returns false, without sleeping, once `*naps` of them make a second, or if
// the source is stopping.
bool nativemem_nap(int *naps);
