#include "native/base/vec.h"

#include <string.h>

bool vec_reserve(void *items, size_t *capacity, size_t wanted, size_t item_size) {
    if (wanted <= *capacity)
        return true;
    size_t grown = MAX(wanted, *capacity + *capacity / 2 + 16);
    size_t bytes;
    if (__builtin_mul_overflow(grown, item_size, &bytes))
        return false;
    char *block;
    memcpy(&block, items, sizeof block);
    block = realloc(block, bytes);
    if (!block)
        return false;
    memset(block + *capacity * item_size, 0, bytes - *capacity * item_size);
    memcpy(items, &block, sizeof block);
    *capacity = grown;
    return true;
}
