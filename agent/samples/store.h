// What sampled threads leave for the recorder: events, texts, labels, stacks and the queue.
//
// Any thread may add, in signal context too; nobody waits. It is one block without pointers, so it
// can live in shared memory.
#pragma once

#include "agent/profile/profile.h"
#include "agent/samples/raw_frame.h"
#include "native/base/sample_ring.h"
#include "native/base/stack_table.h"

enum {
    STORE_EVENT_LIMIT = 512
};

struct store_event {
    uint32_t name; // a text
    enum profile_unit unit;
    uint32_t engine; // a text, or 0
    int64_t interval;
    uint32_t order; // among the profile's events
    bool is_aside;  // it is for a tap, and stays out of the profile
    // Events that are derived from this one's samples and releases, or 0; see live.h.
    uint32_t live;
    uint32_t growth;
    uint32_t lock_waits; // for native locks, the event of waits for work; see lock_names.h
};

// A set of labels is one label on top of another set. The topmost of a key counts.
struct store_label {
    uint32_t parent;
    uint32_t key;
    uint32_t value;
};

struct store {
    uint64_t texts_offset;
    uint64_t stacks_offset;
    uint32_t gap_stacks[GAP_COUNT]; // stacks of just that marker, made while there is room
    uint32_t lost_labels;           // stands for those that there is no room for
    _Atomic uint32_t event_count;
    struct {
        struct store_event event;
        atomic_bool is_ready;
        // What the queue had no room for.
        _Atomic int64_t lost_count;
        _Atomic int64_t lost_weight;
    } events[STORE_EVENT_LIMIT]; // by id, from 1
    struct sample_ring ring;
};

// The size of a block whose tables take about `table_bytes`.
size_t store_size(size_t table_bytes);
// `memory` is that many zeroed bytes.
struct store *store_init(void *memory, size_t table_bytes);

// Each returns an id, or 0 when there is no room.
// An event that is declared again keeps its id.
uint32_t store_add_event(struct store *store, struct store_event event);
uint32_t store_add_text(struct store *store, const char *text, size_t size);
// `key` and `value` are texts. It never gives 0.
uint32_t store_add_label(struct store *store, uint32_t parent, uint32_t key, uint32_t value);

// Returns how many samples wait, or 0 if the queue is full; the sample is then counted as lost.
size_t store_queue(struct store *store, const struct raw_sample *sample);

static inline struct record_table *store_stacks(const struct store *store) {
    return (struct record_table *)((char *)store + store->stacks_offset);
}

static inline struct record_table *store_texts(const struct store *store) {
    return (struct record_table *)((char *)store + store->texts_offset);
}

static inline const char *store_text(const struct store *store, uint32_t id) {
    return id ? record_table_data(store_texts(store), id) : "";
}

static inline const struct store_label *store_label(const struct store *store, uint32_t id) {
    return record_table_data(store_texts(store), id);
}

// The stack with one more frame on top.
static inline uint32_t store_push_frame(struct store *store, uint32_t stack, uint64_t frame) {
    return stack_table_add(store_stacks(store), stack, &frame, 1);
}

#define STORE_LITERAL(store, text) store_add_text(store, text, sizeof(text) - 1)
