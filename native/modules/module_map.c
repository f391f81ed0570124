// Signal context.
#include "native/modules/module_map.h"

struct module *module_map_draft(struct module_map *map) {
    // A slow reader may still be in this list. It must see the last publication before our writes.
    atomic_thread_fence(memory_order_seq_cst);
    return map->lists[(map->version + 1) & 1].modules;
}

void module_map_publish(struct module_map *map, size_t count) {
    map->lists[(map->version + 1) & 1].count = count;
    map->version++;
}

static bool search(const struct module *modules, size_t count, uintptr_t pc, struct module *found) {
    for (size_t low = 0, high = count; low < high;) {
        size_t middle = (low + high) / 2;
        if (pc < modules[middle].start) {
            high = middle;
        } else if (pc >= modules[middle].end) {
            low = middle + 1;
        } else {
            *found = modules[middle];
            return true;
        }
    }
    return false;
}

bool module_map_find(const struct module_map *map, const struct memory *memory, uintptr_t pc,
                     struct module *module) {
    for (int attempt = 0; attempt < 4; attempt++) {
        uint64_t version = atomic_load_explicit(&map->version, memory_order_acquire);
        bool found =
            search(map->lists[version & 1].modules, map->lists[version & 1].count, pc, module);
        atomic_thread_fence(memory_order_acquire);
        if (atomic_load_explicit(&map->version, memory_order_relaxed) != version)
            continue;
        uintptr_t stamp;
        return found && memory_read_word(memory, module->stamp_address, &stamp) &&
               stamp == module->stamp;
    }
    return false;
}
