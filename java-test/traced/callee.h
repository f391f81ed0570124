// What libtraced.so imports from libtraced_callee.so.
#pragma once

#include <csetjmp>
#include <cstdint>
#include <immintrin.h>

#include "../native/work.h"

struct Block {
    int64_t words[300];
};

struct Pair {
    int64_t low;
    int64_t high;
};

INLINE int64_t now_ns() {
    timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

extern "C" {
// Sleeps, and returns how long that took.
int64_t lib_wait(int64_t us);
int64_t lib_rarely_slow(int64_t us);
// These leave without returning if `round` is odd.
int lib_throw(int round);
int lib_jump(int round, jmp_buf target);
int lib_recurse(int depth);
int lib_unmasked(int value);

// Each returns a weighted sum of its arguments.
long double lib_block(int a, int b, int c, int d, int e, int f, int g, Block block, long double h);
double lib_varying(int count, ...);
Pair lib_pair(int64_t low, int64_t high);
__attribute__((target("avx"))) __m256d lib_vector(__m256d a, __m256d b);

// See shapes.S. The first ones end in `sleeper`, which is as lib_wait.
int64_t sleeper(int64_t us);
int64_t shape_tail(int64_t us);
int64_t shape_tail_by_plt(int64_t us);
int64_t shape_tail_if_positive(int64_t us);
int64_t shape_tail_to_thrower(int round);
int64_t shape_thrower(int round);
int64_t shape_leaves_if_negative(int64_t value, int64_t (*next)(int64_t));
int64_t shape_loop_at_entry(int64_t rounds);
int64_t shape_switch(int64_t which);
int64_t shape_cold(int64_t is_cold);
void shape_empty();
int64_t shape_with_data();
}
