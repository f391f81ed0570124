// Growable arrays on the heap. A zeroed one is empty. A failed push leaves it unchanged.
#pragma once

#include "native/base/util.h"

#define VEC(type)                                                                                  \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count;                                                                              \
        size_t capacity;                                                                           \
    }

// NOLINTBEGIN(bugprone-sizeof-expression): items may be pointers
#define VEC_RESERVE(vec, wanted)                                                                   \
    vec_reserve(&(vec)->items, &(vec)->capacity, (wanted), sizeof *(vec)->items)
// NOLINTEND(bugprone-sizeof-expression)
// Evaluates to false when memory runs out.
#define VEC_PUSH(vec, ...)                                                                         \
    (VEC_RESERVE(vec, (vec)->count + 1) && ((vec)->items[(vec)->count++] = (__VA_ARGS__), true))
// NOLINTBEGIN(bugprone-macro-parentheses): it declares `item`
#define VEC_EACH(item, vec)                                                                        \
    for (__typeof__(*(vec)->items) *item = (vec)->items;                                           \
         (item) && (item) < (vec)->items + (vec)->count; (item)++)
// NOLINTEND(bugprone-macro-parentheses)
#define VEC_DEINIT(vec)                                                                            \
    (free((vec)->items), (vec)->items = NULL, (vec)->count = (vec)->capacity = 0)

// Makes room for `wanted` items. New room is zeroed.
bool vec_reserve(void *items, size_t *capacity, size_t wanted, size_t item_size);
