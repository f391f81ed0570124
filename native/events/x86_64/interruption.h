// What a thread was doing in the kernel when our signal reached it. Safe in signal context.
#pragma once

#include <ucontext.h>

#include <asm/perf_regs.h>

#include "native/events/perf_event.h"

// The user registers that perf samples carry: the system call's result, then the pc.
#define INTERRUPTION_PERF_REGISTERS (1 << PERF_REG_X86_AX | 1 << PERF_REG_X86_IP)

// Whether the thread is coming back from a system call or a page fault.
bool interruption_was_in_kernel(const ucontext_t *context);

// The next two read the thread's code, so call them under the guard.

// Whether the thread has just changed its signal mask, so that the signal may have waited for long.
bool interruption_follows_unblocking(const ucontext_t *context);

// The number of the wait that is about to fail with EINTR, if `source` fell due during it and it
// can be repeated; otherwise -1.
long interruption_wait_cut_short(const ucontext_t *context, const struct perf_event *source);

// Makes the thread enter that call again.
void interruption_repeat_call(ucontext_t *context, long call);
