// A set of nonzero addresses that is quick to say no. Any thread may use it, in signal context too;
// nobody waits. One address is added or removed by one thread at a time. A zeroed set is empty.
#pragma once

#include <stdatomic.h>

#include "native/base/util.h"

enum {
    ADDRESS_SET_BUCKETS = 1 << 16,
    ADDRESS_SET_DEPTH = 16
};

// A small set touches only the first planes. Buckets begin to fill at about 300,000 addresses.
struct address_set {
    _Atomic uint16_t used[ADDRESS_SET_BUCKETS]; // a bit for each plane
    _Atomic uint64_t planes[ADDRESS_SET_DEPTH][ADDRESS_SET_BUCKETS];
};

static inline size_t address_set_bucket(uint64_t address) {
    return address * UINT64_C(0x9e3779b97f4a7c15) >> 48;
}

static inline bool address_set_may_have(const struct address_set *set, uint64_t address) {
    return atomic_load_explicit(&set->used[address_set_bucket(address)], memory_order_relaxed);
}

bool address_set_has(const struct address_set *set, uint64_t address);
// Returns false if its bucket is full.
bool address_set_add(struct address_set *set, uint64_t address);
// Returns whether it was there.
bool address_set_remove(struct address_set *set, uint64_t address);
