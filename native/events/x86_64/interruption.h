// What a thread was doing in the kernel when our signal reached it. Safe in signal context.
#pragma once

#include <ucontext.h>

#include <asm/perf_regs.h>

#include "native/events/perf_event.h"

// The user registers that perf samples carry: the system call's result, then the pc.
#define INTERRUPTION_PERF_REGISTERS (1 << PERF_REG_X86_AX | 1 << PERF_REG_X86_IP)

// Whether the thread is coming back from a system call or a page fault.
bool interruption_was_in_kernel(const ucontext_t *context);

// The two below read the thread's code, so call them under the guard.

// Whether the thread has just changed its signal mask, so that the signal may have waited for long.
bool interruption_follows_unblocking(const ucontext_t *context);

// If the thread is about to get EINTR from a wait that only our signal has cut short, makes it
// enter that wait again. We signal a thread only while it runs, so the wait had not begun.
void interruption_undo_eintr(ucontext_t *context, int own_signo, const struct perf_event *source);
