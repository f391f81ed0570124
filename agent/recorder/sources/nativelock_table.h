// What is known of the locks that have had waiters, for `wakers` and `held`. Any thread may use it,
// in signal context too; nobody waits. A zeroed table is empty. It holds no pointer, so it can live
// in shared memory.
#pragma once

#include <stdatomic.h>

#include "native/base/util.h"

enum {
    LOCK_TABLE_BITS = 13,
    LOCK_TABLE_WAYS = 4
};

// One without waiters may be given to another lock at any time.
struct lock_entry {
    _Atomic uint64_t waker;   // the latest one's stack, under the low half of the key
    _Atomic int64_t since_ns; // from when the present holder has kept others waiting
    _Atomic int64_t known_ns; // from when the entry has been this lock's
    _Atomic uint32_t waiters;
    _Atomic uint32_t wakes;
};

struct lock_table {
    _Atomic uint64_t keys[1 << LOCK_TABLE_BITS][LOCK_TABLE_WAYS]; // filled from the first way on
    struct lock_entry entries[1 << LOCK_TABLE_BITS][LOCK_TABLE_WAYS];
};

static inline size_t lock_table_row(uint64_t key) {
    return key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - LOCK_TABLE_BITS);
}

// Returns NULL if the lock has no entry.
static inline struct lock_entry *lock_table_find(struct lock_table *table, uint64_t key) {
    size_t row = lock_table_row(key);
    for (size_t way = 0; way < LOCK_TABLE_WAYS; way++) {
        uint64_t found = atomic_load_explicit(&table->keys[row][way], memory_order_relaxed);
        if (LIKELY(!found))
            break;
        if (found == key)
            return &table->entries[row][way];
    }
    return NULL;
}

// Counts a waiter in, who must count itself out. Returns NULL if other locks with waiters fill the
// row.
struct lock_entry *lock_table_join(struct lock_table *table, uint64_t key, int64_t now_ns);
