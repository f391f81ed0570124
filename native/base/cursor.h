// The bounds-checked reader for little-endian binary input. A read past the end gives zero and
// sets `failed`, which stays set, so a caller checks once after several reads. Safe in signal
// context.
#pragma once

#include "native/base/util.h"

struct cursor {
    const uint8_t *data;
    size_t size;
    size_t at;
    bool failed;
};

static inline struct cursor cursor_of(const void *data, size_t size) {
    return (struct cursor){.data = data, .size = size};
}

static inline size_t cursor_left(const struct cursor *cursor) {
    return cursor->size - cursor->at;
}

// Returns the next `size` bytes, or NULL.
static inline const uint8_t *cursor_take(struct cursor *cursor, uint64_t size) {
    if (size > cursor_left(cursor)) {
        cursor->failed = true;
        cursor->at = cursor->size;
        return NULL;
    }
    cursor->at += size;
    return cursor->data + cursor->at - size;
}

// `size` is 1 to 8.
static inline uint64_t cursor_unsigned(struct cursor *cursor, size_t size) {
    const uint8_t *bytes = cursor_take(cursor, size);
    uint64_t value = 0;
    // The analyzer takes the later bytes of a word for unset.
    while (bytes && size > 0)
        value = value << 8 | bytes[--size]; // NOLINT(*UndefinedBinaryOperatorResult)
    return value;
}

static inline int64_t cursor_signed(struct cursor *cursor, size_t size) {
    unsigned unused_bits = (64 - 8 * (unsigned)size) % 64;
    return (int64_t)(cursor_unsigned(cursor, size) << unused_bits) >> unused_bits;
}

static inline uint8_t cursor_byte(struct cursor *cursor) {
    return (uint8_t)cursor_unsigned(cursor, 1);
}

static inline uint64_t cursor_leb(struct cursor *cursor, bool is_signed) {
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint8_t byte = cursor_byte(cursor);
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte & 0x80)
            continue;
        if (is_signed && (byte & 0x40) && shift + 7 < 64)
            value |= UINT64_MAX << (shift + 7);
        return value;
    }
    cursor->failed = true;
    return 0;
}

static inline uint64_t cursor_uleb(struct cursor *cursor) {
    return cursor_leb(cursor, false);
}

static inline int64_t cursor_sleb(struct cursor *cursor) {
    return (int64_t)cursor_leb(cursor, true);
}
