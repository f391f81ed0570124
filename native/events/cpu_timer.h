// A POSIX timer on one thread's CPU clock, which signals that thread. It goes by system call,
// because older glibc keeps these in librt, and allocates for them.
#pragma once

#include <signal.h>
#include <sys/syscall.h>

#include "native/base/clock.h"
#include "native/base/util.h"

// Sets it to fire once, at the first tick of the kernel's that finds its thread running.
static inline void cpu_timer_fire_soon(int timer) {
    syscall(SYS_timer_settime, timer, 0, &(struct itimerspec){.it_value.tv_nsec = 1}, NULL);
}

// Returns the timer's id, or -1 with errno set. The signal carries `tag`.
static inline int cpu_timer_start(pid_t tid, int signo, void *tag, int64_t first_ns,
                                  int64_t period_ns) {
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID,
                             .sigev_signo = signo,
                             .sigev_value.sival_ptr = tag,
                             ._sigev_un._tid = tid};
    int timer;
    if (syscall(SYS_timer_create, clock_of_thread(tid), &event, &timer) != 0)
        return -1;
    struct itimerspec times = {clock_timespec(period_ns), clock_timespec(first_ns)};
    syscall(SYS_timer_settime, timer, 0, &times, NULL);
    return timer;
}

static inline void cpu_timer_stop(int timer) {
    syscall(SYS_timer_delete, timer);
}
