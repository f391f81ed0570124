#include "native/base/idmap.h"

#include "native/base/hash.h"

struct __attribute__((packed, aligned(4))) idmap_entry {
    uint64_t key;
    uint32_t id;
};

static struct idmap_entry *entry_for(const struct idmap *map, uint64_t key) {
    size_t mask = map->capacity - 1;
    size_t at = hash_word(key) & mask;
    while (map->entries[at].id && map->entries[at].key != key)
        at = (at + 1) & mask;
    return &map->entries[at];
}

static bool grow(struct idmap *map) {
    struct idmap grown = {.capacity = map->capacity ? map->capacity * 2 : 64, .count = map->count};
    grown.entries = calloc(grown.capacity, sizeof *grown.entries);
    if (!grown.entries)
        return false;
    for (size_t i = 0; i < map->capacity; i++)
        if (map->entries[i].id)
            *entry_for(&grown, map->entries[i].key) = map->entries[i];
    free(map->entries);
    *map = grown;
    return true;
}

void idmap_deinit(struct idmap *map) {
    free(map->entries);
    *map = (struct idmap){0};
}

uint32_t idmap_get(const struct idmap *map, uint64_t key) {
    return map->capacity ? entry_for(map, key)->id : 0;
}

bool idmap_put(struct idmap *map, uint64_t key, uint32_t id) {
    if (map->count >= map->capacity / 4 * 3 && !grow(map))
        return false;
    struct idmap_entry *entry = entry_for(map, key);
    map->count += !entry->id;
    *entry = (struct idmap_entry){key, id};
    return true;
}

void idmap_remove(struct idmap *map, uint64_t key) {
    if (!idmap_get(map, key))
        return;
    size_t mask = map->capacity - 1;
    size_t hole = (size_t)(entry_for(map, key) - map->entries);
    // Entries that were pushed past the hole move back into it.
    for (size_t at = (hole + 1) & mask; map->entries[at].id; at = (at + 1) & mask) {
        if (((at - hash_word(map->entries[at].key)) & mask) >= ((at - hole) & mask)) {
            map->entries[hole] = map->entries[at];
            hole = at;
        }
    }
    map->entries[hole].id = 0;
    map->count--;
}
