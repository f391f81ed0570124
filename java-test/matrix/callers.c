// Ways into the shapes that need C. It is linked with shapes.c and with shapes.rs.
#include <setjmp.h>
#include <signal.h>
#include <stddef.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../native/work.h"

int64_t calls(int64_t rounds);
int64_t descend(int64_t depth, int64_t rounds);

static volatile int64_t shared_rounds;
static jmp_buf way_out;

static FRAME void handler(int signo) {
    shared_rounds = calls(shared_rounds); // line: handler
}

static FRAME void raise_signal(int flags, int64_t rounds) {
    shared_rounds = rounds;
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, NULL);
    syscall(SYS_tgkill, getpid(), syscall(SYS_gettid), SIGUSR1); // line: raise_signal
    signal(SIGUSR1, SIG_DFL);
}

FRAME int64_t in_handler(int64_t rounds) {
    raise_signal(0, rounds); // line: in_handler
    return 0;
}

FRAME int64_t on_other_stack(int64_t rounds) {
    static char stack[1 << 16];
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    raise_signal(SA_ONSTACK, rounds); // line: on_other_stack
    return sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
}

FRAME int64_t deep(int64_t rounds) {
    return descend(8000, rounds) + 1; // line: deep
}

FRAME int64_t too_deep(int64_t rounds) {
    return descend(20000, rounds) + 1; // line: too_deep
}

// No path leads from here to a return.
static FRAME _Noreturn void never_returns(int64_t rounds) {
    shared_rounds = calls(rounds); // line: never_returns
    _longjmp(way_out, 1);
}

static void (*volatile call_endless)(int64_t) = never_returns;

FRAME int64_t endless(int64_t rounds) {
    if (!_setjmp(way_out))
        call_endless(rounds); // line: endless
    return 0;
}
