#include "native/base/key_sort.h"

#include <string.h>

#include "native/base/pages.h"

enum {
    DIGIT_BITS = 11,
    DIGITS = 1 << DIGIT_BITS
};

// A thread's stack may be small.
struct room {
    size_t starts[DIGITS];
    uint64_t words[];
};

static void sort_by_digit(const uint64_t *from, uint64_t *to, size_t count, size_t words,
                          unsigned shift, size_t *starts) {
    const uint64_t *end = from + count * words;
    memset(starts, 0, DIGITS * sizeof *starts);
    for (const uint64_t *item = from; item < end; item += words)
        starts[*item >> shift & (DIGITS - 1)]++;
    for (size_t digit = DIGITS, start = count; digit-- > 0;)
        start = starts[digit] = start - starts[digit];
    for (const uint64_t *item = from; item < end; item += words) {
        uint64_t *place = to + starts[*item >> shift & (DIGITS - 1)]++ * words;
        for (size_t i = 0; i < words; i++)
            place[i] = item[i];
    }
}

bool key_sort(void *items, size_t count, size_t words) {
    uint64_t *from = items;
    uint64_t varying = 0;
    bool is_sorted = true;
    for (size_t at = words; at < count * words; at += words) {
        varying |= from[at] ^ from[0];
        is_sorted &= from[at - words] <= from[at];
    }
    size_t size = count * words * sizeof *from;
    struct room *room = is_sorted ? NULL : pages_reserve(sizeof *room + size);
    if (!room)
        return is_sorted;
    uint64_t *to = room->words;
    for (unsigned shift = 0; shift < 64 && varying >> shift; shift += DIGIT_BITS) {
        sort_by_digit(from, to, count, words, shift, room->starts);
        uint64_t *sorted = to;
        to = from;
        from = sorted;
    }
    if (from != items)
        memcpy(items, from, size);
    pages_release(room, sizeof *room + size);
    return true;
}
