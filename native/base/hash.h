// 64-bit hashing, strong enough to stand for identity in the sampling tables. Safe in signal
// context, which is why it is not a library's.
#pragma once

#include <stddef.h>
#include <stdint.h>

// A bijection in which every input bit reaches every output bit.
static inline uint64_t hash_word(uint64_t word) {
    word = (word ^ word >> 32) * UINT64_C(0x9e3779b97f4a7c15);
    word = (word ^ word >> 29) * UINT64_C(0xbf58476d1ce4e5b9);
    return word ^ word >> 32;
}

static inline uint64_t hash_add(uint64_t hash, uint64_t word) {
    return hash_word((hash + UINT64_C(0x2545f4914f6cdd1d)) ^ word);
}

static inline uint64_t hash_bytes(uint64_t hash, const void *data, size_t size) {
    const uint8_t *bytes = data;
    uint64_t word;
    hash = hash_add(hash, size);
    for (; size >= sizeof word; bytes += sizeof word, size -= sizeof word) {
        __builtin_memcpy(&word, bytes, sizeof word);
        hash = hash_add(hash, word);
    }
    for (word = 0; size > 0; size--)
        word = word << 8 | bytes[size - 1];
    return hash_add(hash, word);
}
