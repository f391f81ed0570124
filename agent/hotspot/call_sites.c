// Signal context.
#include "agent/hotspot/call_sites.h"

#include "native/base/guard.h"
#include "native/base/hash.h"

uint64_t call_site_key(const struct layout *layout, const struct blob *blob, uintptr_t pc) {
    // JDK 8 to 25 number their compilations. Some kinds may be numbered apart, hence the method.
    uint64_t number = (uint32_t)guard_int(blob->address + layout->nmethod_compile_id);
    return hash_add(hash_word(pc ^ number << 32),
                    guard_word(blob->address + layout->nmethod_method));
}

const struct call_site *call_site_find(const struct record_table *sites, uint64_t key) {
    uint32_t id = record_table_find(sites, key);
    return id ? record_table_data(sites, id) : NULL;
}

void call_site_add(struct record_table *sites, uint64_t key, const struct blob *blob,
                   const struct java_frame *frames, size_t count) {
    uint32_t id = record_table_reserve(sites, sizeof(struct call_site) + count * sizeof *frames);
    if (!id)
        return;
    struct call_site *site = record_table_data(sites, id);
    site->frame_size = (uint32_t)blob->frame_size;
    site->count = (uint32_t)count;
    for (size_t i = 0; i < count; i++)
        site->frames[i] = frames[i];
    record_table_publish(sites, id, key);
}
