#include "agent/hotspot/jni_held.h"

#include <stdatomic.h>

#include "native/base/hash.h"

enum {
    SHARD_BITS = 4,
    FIRST_CAPACITY = 64,
    LAST_CAPACITY = 1 << 18
};

struct entry {
    const void *thing; // NULL where the slot is free
    int64_t number;
};

// Open addressing, at most half full. Unlike an idmap it can remove.
struct shard {
    _Alignas(64) pthread_mutex_t lock;
    struct entry *entries;
    size_t capacity;
    size_t count;
};

// JNI functions take no argument of ours.
static struct shard shards[1 << SHARD_BITS] = {
    [0 ...(1 << SHARD_BITS) - 1] = {PTHREAD_MUTEX_INITIALIZER}};
static atomic_bool overflowed;

static struct shard *shard_of(const void *thing) {
    return &shards[hash_word((uintptr_t)thing) >> (64 - SHARD_BITS)];
}

static size_t home_of(const struct shard *shard, const void *thing) {
    return hash_word((uintptr_t)thing) & (shard->capacity - 1);
}

// The thing's slot, or the free one where it belongs.
static struct entry *find(const struct shard *shard, const void *thing) {
    size_t at = home_of(shard, thing);
    while (shard->entries[at].thing && shard->entries[at].thing != thing)
        at = (at + 1) & (shard->capacity - 1);
    return &shard->entries[at];
}

static bool grow(struct shard *shard) {
    struct entry *old = shard->entries;
    size_t old_capacity = shard->capacity;
    size_t capacity = MAX(2 * old_capacity, FIRST_CAPACITY);
    struct entry *entries = capacity <= LAST_CAPACITY ? calloc(capacity, sizeof *entries) : NULL;
    if (!entries)
        return false;
    shard->entries = entries;
    shard->capacity = capacity;
    for (size_t i = 0; i < old_capacity; i++)
        if (old[i].thing)
            *find(shard, old[i].thing) = old[i];
    free(old);
    return true;
}

bool jni_held_put(const void *thing, int64_t number) {
    struct shard *shard = shard_of(thing);
    SCOPED_LOCK(&shard->lock);
    if (2 * shard->count >= shard->capacity && !grow(shard)) {
        overflowed = true;
        return false;
    }
    struct entry *entry = find(shard, thing);
    shard->count += !entry->thing;
    *entry = (struct entry){thing, number};
    return true;
}

bool jni_held_take(const void *thing, int64_t *number) {
    struct shard *shard = shard_of(thing);
    SCOPED_LOCK(&shard->lock);
    struct entry *entry = shard->count > 0 ? find(shard, thing) : NULL;
    if (!entry || !entry->thing)
        return false;
    *number = entry->number;
    // Entries that were pushed past the hole move back into it.
    size_t mask = shard->capacity - 1;
    size_t hole = (size_t)(entry - shard->entries);
    for (size_t at = (hole + 1) & mask; shard->entries[at].thing; at = (at + 1) & mask) {
        if (((at - home_of(shard, shard->entries[at].thing)) & mask) >= ((at - hole) & mask)) {
            shard->entries[hole] = shard->entries[at];
            hole = at;
        }
    }
    shard->entries[hole].thing = NULL;
    shard->count--;
    return true;
}

bool jni_held_overflowed(void) {
    return overflowed;
}

void jni_held_clear(void) {
    for (struct shard *shard = shards; shard < shards + ARRAY_LEN(shards); shard++) {
        SCOPED_LOCK(&shard->lock);
        free(shard->entries);
        shard->entries = NULL;
        shard->capacity = shard->count = 0;
    }
    overflowed = false;
}
