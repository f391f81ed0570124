#include "native/hooks/signal_wait_hook.h"

#include <errno.h>

#include "native/hooks/imports.h"

// Hooks take no argument of ours.
static bool (*_Atomic hidden[NSIG])(const siginfo_t *);

static bool is_hidden(int signo, const siginfo_t *info) {
    return signo > 0 && signo < NSIG && hidden[signo] && hidden[signo](info);
}

// Ours is raised only while the thread runs, so it comes at once, and the timeout has not begun.
static int timed_wait(const sigset_t *set, siginfo_t *info, const struct timespec *timeout,
                      long unused4, long unused5, __typeof__(sigtimedwait) *previous) {
    siginfo_t own;
    info = info ? info : &own;
    int signo;
    while (is_hidden(signo = previous(set, info, timeout), info)) {
    }
    return signo;
}

static int wait_with_info(const sigset_t *set, siginfo_t *info, long unused3, long unused4,
                          long unused5, __typeof__(sigwaitinfo) *previous) {
    siginfo_t own;
    info = info ? info : &own;
    int signo;
    while (is_hidden(signo = previous(set, info), info)) {
    }
    return signo;
}

static int wait_for_number(const sigset_t *set, int *signo, long unused3, long unused4,
                           long unused5, __typeof__(sigwait) *previous) {
    bool could_take_ours = false;
    for (int other = 1; other < NSIG; other++)
        could_take_ours |= hidden[other] && sigismember(set, other) == 1;
    if (!could_take_ours)
        return previous(set, signo);
    // sigwait itself does not tell where a signal came from.
    int taken;
    while ((taken = wait_with_info(set, NULL, 0, 0, 0, sigwaitinfo)) < 0)
        if (errno != EINTR)
            return errno;
    *signo = taken;
    return 0;
}

void signal_wait_hook_add(void) {
    static struct import_hook hooks[] = {
        {.name = "sigtimedwait", .hook = timed_wait},
        {.name = "sigwaitinfo", .hook = wait_with_info},
        {.name = "sigwait", .hook = wait_for_number},
    };
    for (size_t i = 0; i < ARRAY_LEN(hooks); i++)
        imports_add(&hooks[i]);
}

void signal_wait_hook_hide(int signo, bool (*is_ours)(const siginfo_t *)) {
    hidden[signo] = is_ours;
}
