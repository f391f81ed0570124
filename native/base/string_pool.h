// Distinct strings under dense ids, for one thread at a time. Every string is made valid UTF-8 on
// the way in. Id 0 is the empty string. A zeroed pool is empty.
#pragma once

#include "native/base/buffer.h"
#include "native/base/idmap.h"
#include "native/base/vec.h"

struct string_pool {
    struct buffer bytes; // `bytes.failed` tells that a string was dropped for want of memory
    VEC(size_t) offsets;
    struct idmap ids;
};

void string_pool_deinit(struct string_pool *pool);

// `text` must not point into this pool. Returns 0 when memory runs out.
uint32_t string_pool_add(struct string_pool *pool, const char *text, size_t size);

// Valid until the next addition.
static inline const char *string_pool_get(const struct string_pool *pool, uint32_t id) {
    return id ? pool->bytes.data + pool->offsets.items[id - 1] : "";
}

// One more than the highest id.
static inline uint32_t string_pool_end(const struct string_pool *pool) {
    return (uint32_t)pool->offsets.count + 1;
}
