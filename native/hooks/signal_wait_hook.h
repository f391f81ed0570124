// Keeps our sampling signal out of the host's sigwait, sigwaitinfo and sigtimedwait. A thread that
// blocks all signals and waits for any would otherwise take ours for one of its own.
#pragma once

#include <signal.h>

#include "native/base/util.h"

// Call once, before the first imports_patch.
void signal_wait_hook_add(void);

// From now on, the waits pass over each `signo` for which `is_ours`.
void signal_wait_hook_hide(int signo, bool (*is_ours)(const siginfo_t *info));
