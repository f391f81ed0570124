#include "native/dwarf/unit_cache.h"

void unit_cache_clear(struct unit_cache *cache) {
    VEC_EACH (index, &cache->indexes)
        unit_index_destroy(*index);
    VEC_DEINIT(&cache->indexes);
    idmap_deinit(&cache->ids);
    *cache = (struct unit_cache){.code = cache->code};
}

const struct unit_index *unit_cache_get(struct unit_cache *cache, Dwarf_Die *die) {
    uint32_t id = idmap_get(&cache->ids, (uintptr_t)die->cu);
    if (id)
        return cache->indexes.items[id - 1];
    Dwarf_Die unit;
    struct unit_index *index =
        dwarf_diecu(die, &unit, NULL, NULL) ? unit_index_create(&unit, cache->code) : NULL;
    if (index && !VEC_PUSH(&cache->indexes, index))
        unit_index_destroy(index);
    else if (index && idmap_put(&cache->ids, (uintptr_t)die->cu, (uint32_t)cache->indexes.count))
        return index;
    cache->is_out_of_memory = true;
    return NULL;
}
