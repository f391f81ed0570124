// What the workloads' libraries share.
#pragma once

#include <stdint.h>
#include <time.h>

// Keeps a function a frame of its own, under its own name.
#ifdef __clang__
#define FRAME __attribute__((noinline))
#else
#define FRAME __attribute__((noipa))
#endif
#define INLINE static inline __attribute__((always_inline))

// Burns CPU in the calling function, and calls nothing.
INLINE uint64_t spin(int64_t rounds) {
    uint64_t state = 1;
    for (int64_t i = 0; i < rounds; i++) {
        state = state * 6364136223846793005U + 1;
        __asm__ volatile("" : "+r"(state));
    }
    return state;
}

INLINE int64_t thread_cpu_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

// Burns at least `ns` of this thread's CPU time, and returns how much it was.
INLINE int64_t spin_for(int64_t ns) {
    int64_t start = thread_cpu_ns();
    int64_t spent;
    do
        spin(200000);
    while ((spent = thread_cpu_ns() - start) < ns);
    return spent;
}
