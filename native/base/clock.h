// Clocks in nanoseconds. Safe in signal context.
#pragma once

#include <stdint.h>
#include <sys/types.h>
#include <time.h>

#define NS_PER_US INT64_C(1000)
#define NS_PER_MS INT64_C(1000000)
#define NS_PER_S INT64_C(1000000000)

// Returns -1 if the clock is gone, as that of an ended thread is.
static inline int64_t clock_ns(clockid_t clock) {
    struct timespec now;
    return clock_gettime(clock, &now) == 0 ? now.tv_sec * NS_PER_S + now.tv_nsec : -1;
}

// The CPU clock of any thread of this process, in the kernel's encoding (MAKE_THREAD_CPUCLOCK).
static inline clockid_t clock_of_thread(pid_t tid) {
    return (clockid_t)(~(unsigned)tid << 3 | 6);
}

static inline struct timespec clock_timespec(int64_t ns) {
    return (struct timespec){.tv_sec = ns / NS_PER_S, .tv_nsec = ns % NS_PER_S};
}
