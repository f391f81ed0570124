// Signal context.
#include "native/base/random.h"

#include "native/base/clock.h"
#include "native/base/hash.h"

static uint64_t next_word(void) {
    static SIGNAL_SAFE_TLS uint64_t position;
    if (!position)
        position = hash_add((uintptr_t)&position, (uint64_t)clock_ns(CLOCK_MONOTONIC));
    return hash_word(position += UINT64_C(0x9e3779b97f4a7c15));
}

uint64_t random_below(uint64_t limit) {
    return (uint64_t)((unsigned __int128)next_word() * limit >> 64);
}

// With 24 bits after the point. Squaring a number doubles its logarithm, and so gives the next bit.
static uint64_t log2_of(uint64_t number) {
    uint64_t logarithm = 63 - (uint64_t)__builtin_clzll(number);
    uint64_t rest = number << (63 - logarithm) >> 32; // from 1 to 2, with 31 bits after the point
    for (int bit = 0; bit < 24; bit++) {
        rest = rest * rest >> 31;
        logarithm = logarithm << 1 | rest >> 32;
        rest >>= rest >> 32;
    }
    return logarithm;
}

uint64_t random_exponential(uint64_t mean) {
    const uint64_t ln_2 = 2977044472; // with 32 bits after the point
    uint64_t halvings = (UINT64_C(64) << 24) - log2_of(next_word() | 1);
    return (uint64_t)((unsigned __int128)(halvings * ln_2) * mean >> 56);
}
