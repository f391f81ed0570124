// Signal context.
#include "agent/samples/store.h"

#include "native/base/hash.h"

static size_t stack_bytes(size_t table_bytes) {
    return MIN(MAX(table_bytes / 5 * 4, (size_t)1 << 16), RECORD_TABLE_MAX_SIZE) & ~(size_t)4095;
}

static struct record_table *init_table(void *memory, size_t size, size_t bytes_per_bucket) {
    uint32_t buckets = 16;
    while (buckets < 1 << 20 && buckets * bytes_per_bucket < size)
        buckets *= 2;
    return record_table_init(memory, size, buckets);
}

size_t store_size(size_t table_bytes) {
    return sizeof(struct store) + stack_bytes(table_bytes) / 4 * 5;
}

struct store *store_init(void *memory, size_t table_bytes) {
    struct store *store = memory;
    size_t size = stack_bytes(table_bytes);
    store->stacks_offset = sizeof *store;
    store->texts_offset = sizeof *store + size;
    init_table(store_stacks(store), size, 512);
    init_table(store_texts(store), size / 4, 1024);
    for (enum gap gap = 0; gap < GAP_COUNT; gap++)
        store->gap_stacks[gap] = store_push_frame(store, 0, raw_frame_of_gap(gap));
    store->lost_labels = store_add_label(store, 0, STORE_LITERAL(store, "labels"),
                                         STORE_LITERAL(store, "[lost: memory limit]"));
    return store;
}

uint32_t store_add_event(struct store *store, struct store_event event) {
    for (uint32_t id = 1; id <= MIN(store->event_count, STORE_EVENT_LIMIT - 1U); id++) {
        const struct store_event *known = &store->events[id].event;
        if (store->events[id].is_ready && known->name == event.name &&
            known->interval == event.interval && known->is_aside == event.is_aside)
            return id;
    }
    uint32_t id = ++store->event_count;
    if (id >= STORE_EVENT_LIMIT)
        return 0;
    store->events[id].event = event;
    store->events[id].is_ready = true;
    return id;
}

// A record ends in a zero, since the table's memory is zeroed.
static uint32_t add_record(struct store *store, uint64_t kind, const void *data, size_t size) {
    struct record_table *table = store_texts(store);
    uint64_t hash = hash_bytes(kind, data, size);
    uint32_t id = record_table_find(table, hash);
    if (id || !(id = record_table_reserve(table, size + 1)))
        return id;
    __builtin_memcpy(record_table_data(table, id), data, size);
    return record_table_publish(table, id, hash);
}

uint32_t store_add_text(struct store *store, const char *text, size_t size) {
    return add_record(store, 0, text, size);
}

uint32_t store_add_label(struct store *store, uint32_t parent, uint32_t key, uint32_t value) {
    struct store_label label = {parent, key, value};
    uint32_t id = key && value ? add_record(store, 1, &label, sizeof label) : 0;
    return id ? id : store->lost_labels;
}

size_t store_queue(struct store *store, const struct raw_sample *sample) {
    size_t waiting = sample_ring_push(&store->ring, sample);
    if (waiting == 0 && sample->count > 0) {
        store->events[sample->event].lost_weight += sample->weight;
        store->events[sample->event].lost_count += sample->count;
    }
    return waiting;
}
