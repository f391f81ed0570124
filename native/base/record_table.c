// Signal context.
#include "native/base/record_table.h"

// An id is the record's offset in the table, in words.
struct record {
    uint64_t hash;
    uint32_t next; // in its bucket
    uint64_t data[];
};

static size_t round_to_words(size_t size) {
    return (size + 7) & ~(size_t)7;
}

static struct record *record_at(const struct record_table *table, uint32_t id) {
    return (struct record *)((uint64_t *)table + id);
}

// Searches a bucket's chain from `id` down to, but not including, `end`.
static uint32_t search(const struct record_table *table, uint32_t id, uint32_t end, uint64_t hash) {
    for (; id != end; id = record_at(table, id)->next)
        if (record_at(table, id)->hash == hash)
            return id;
    return 0;
}

struct record_table *record_table_init(void *memory, size_t size, uint32_t bucket_count) {
    struct record_table *table = memory;
    table->size = MIN(size, RECORD_TABLE_MAX_SIZE);
    table->bucket_mask = bucket_count - 1;
    table->used = round_to_words(sizeof *table + bucket_count * sizeof table->buckets[0]);
    return table;
}

uint32_t record_table_find(const struct record_table *table, uint64_t hash) {
    uint32_t first =
        atomic_load_explicit(&table->buckets[hash & table->bucket_mask], memory_order_acquire);
    return search(table, first, 0, hash);
}

uint32_t record_table_reserve(struct record_table *table, size_t size) {
    size = sizeof(struct record) + round_to_words(size);
    uint64_t offset = atomic_fetch_add_explicit(&table->used, size, memory_order_relaxed);
    return offset + size <= table->size ? (uint32_t)(offset / 8) : 0;
}

uint32_t record_table_publish(struct record_table *table, uint32_t id, uint64_t hash) {
    _Atomic uint32_t *bucket = &table->buckets[hash & table->bucket_mask];
    struct record *record = record_at(table, id);
    record->hash = hash;
    uint32_t first = atomic_load_explicit(bucket, memory_order_acquire);
    for (uint32_t searched = 0;; searched = record->next) {
        uint32_t twin = search(table, first, searched, hash);
        if (twin)
            return twin;
        record->next = first;
        if (atomic_compare_exchange_strong(bucket, &first, id))
            return id;
    }
}

void *record_table_data(const struct record_table *table, uint32_t id) {
    return record_at(table, id)->data;
}

uint64_t record_table_hash(const struct record_table *table, uint32_t id) {
    return record_at(table, id)->hash;
}
