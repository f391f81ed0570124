// Lets any thread, in signal context too, end one other thread's sleep. A zeroed one is unset.
#pragma once

#include <linux/futex.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "native/base/clock.h"

struct wakeup {
    atomic_int is_set;
};

static inline void wakeup_set(struct wakeup *wakeup) {
    if (!atomic_exchange(&wakeup->is_set, 1))
        syscall(SYS_futex, &wakeup->is_set, FUTEX_WAKE_PRIVATE, 1);
}

// Returns once it is set, or after `timeout_ns`, or sooner; and unsets it.
static inline void wakeup_wait(struct wakeup *wakeup, int64_t timeout_ns) {
    struct timespec timeout = clock_timespec(timeout_ns);
    syscall(SYS_futex, &wakeup->is_set, FUTEX_WAIT_PRIVATE, 0, &timeout);
    wakeup->is_set = 0;
}
