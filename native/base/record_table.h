// An append-only table of records, found by a 64-bit hash that stands for their identity.
//
// Any thread may add and find, in signal context too; nobody waits. Records never move or change
// once published. The table is one block without pointers, so it can live in shared memory.
#pragma once

#include <stdatomic.h>

#include "native/base/util.h"

// Every id is below this, for a table of at most RECORD_TABLE_MAX_SIZE bytes.
#define RECORD_ID_LIMIT (UINT32_C(1) << 28)
#define RECORD_TABLE_MAX_SIZE ((size_t)RECORD_ID_LIMIT * 8)

struct record_table {
    uint64_t size;
    _Atomic uint64_t used;
    uint32_t bucket_mask;
    _Atomic uint32_t buckets[];
};

// Makes a table of `size` zeroed, 8-aligned bytes. `bucket_count` is a power of two.
struct record_table *record_table_init(void *memory, size_t size, uint32_t bucket_count);

// Returns the record's id, or 0.
uint32_t record_table_find(const struct record_table *table, uint64_t hash);

// Makes a find that comes soon wait less.
static inline void record_table_prefetch(const struct record_table *table, uint64_t hash) {
    __builtin_prefetch(&table->buckets[hash & table->bucket_mask]);
}

// Reserves a record for the caller to fill and then publish. Returns 0 when the table is full.
uint32_t record_table_reserve(struct record_table *table, size_t size);

// Returns the id to use from now on: `id`, or that of a twin which another thread published first.
uint32_t record_table_publish(struct record_table *table, uint32_t id, uint64_t hash);

// A record's bytes, 8-aligned.
void *record_table_data(const struct record_table *table, uint32_t id);
uint64_t record_table_hash(const struct record_table *table, uint32_t id);
