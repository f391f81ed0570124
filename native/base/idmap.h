// A hash map from 64-bit keys to nonzero 32-bit ids, for one thread at a time. A zeroed map is
// empty.
#pragma once

#include "native/base/util.h"

struct idmap {
    struct idmap_entry *entries;
    size_t capacity; // zero or a power of two
    size_t count;
};

void idmap_deinit(struct idmap *map);

// Returns 0 for an absent key.
uint32_t idmap_get(const struct idmap *map, uint64_t key);

// Adds or replaces. Returns false, with the map unchanged, when memory runs out.
bool idmap_put(struct idmap *map, uint64_t key, uint32_t id);

void idmap_remove(struct idmap *map, uint64_t key);

static inline uint64_t idmap_pair(uint32_t high, uint32_t low) {
    return (uint64_t)high << 32 | low;
}
