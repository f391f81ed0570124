// Tells a listener when a thread starts and ends, on that thread, whoever created it.
#pragma once

#include "native/base/util.h"

// The calls come one at a time, with cancellation off. They should not allocate: the first malloc
// on a thread gives it an arena that the host might never have needed.
struct thread_listener {
    void (*started)(void *argument);
    void (*ending)(void *argument);
    void *argument;
};

// Call once, before the first imports_patch.
void thread_hook_add(void);

// Whether the calling thread is inside a call of the listener's, as a signal handler may find it.
bool thread_hook_is_notifying(void);

// NULL for none. Once this returns, no call to the earlier listener is running.
void thread_hook_listen(const struct thread_listener *listener);
