// Where another thread of this process is blocked. The kernel tells that without waking it.
#pragma once

#include "native/base/util.h"

enum thread_state {
    THREAD_RUNNING, // or ready to
    THREAD_WAITING, // for another thread
    THREAD_SLEEPING,
    THREAD_IN_IO,
    THREAD_STATE_COUNT
};

struct blocked_thread {
    enum thread_state state;
    uintptr_t pc; // both 0 while it runs
    uintptr_t sp;
};

// Returns false, with errno set, if /proc does not tell.
bool blocked_thread_read(pid_t tid, struct blocked_thread *thread);
