#include "native/base/string_pool.h"

#include <string.h>

#include "native/base/hash.h"
#include "native/base/utf8.h"

void string_pool_deinit(struct string_pool *pool) {
    buffer_deinit(&pool->bytes);
    VEC_DEINIT(&pool->offsets);
    idmap_deinit(&pool->ids);
}

uint32_t string_pool_add(struct string_pool *pool, const char *text, size_t size) {
    if (size == 0)
        return 0;
    size_t offset = pool->bytes.size;
    utf8_add_valid(&pool->bytes, text, size);
    buffer_add_byte(&pool->bytes, '\0');
    if (pool->bytes.failed)
        return 0;

    const char *added = pool->bytes.data + offset;
    uint64_t key = hash_bytes(0, added, pool->bytes.size - offset);
    for (uint32_t id; (id = idmap_get(&pool->ids, key)); key++) {
        if (strcmp(string_pool_get(pool, id), added) == 0) {
            pool->bytes.size = offset;
            return id;
        }
    }
    if (VEC_PUSH(&pool->offsets, offset) &&
        idmap_put(&pool->ids, key, (uint32_t)pool->offsets.count))
        return (uint32_t)pool->offsets.count;
    pool->bytes.failed = true;
    return 0;
}
