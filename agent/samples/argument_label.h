// The label of a pair's samples. Safe in signal context.
#pragma once

#include "agent/samples/store.h"

// Returns `labels` with `lock` set to `argument`, in hex.
static inline uint32_t argument_label_add(struct store *store, uint32_t labels, uint64_t argument) {
    char text[18];
    size_t at = sizeof text;
    do
        text[--at] = "0123456789abcdef"[argument % 16];
    while (argument /= 16);
    text[--at] = 'x';
    text[--at] = '0';
    return store_add_label(store, labels, STORE_LITERAL(store, "lock"),
                           store_add_text(store, text + at, sizeof text - at));
}
