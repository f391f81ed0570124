#include "native/hooks/handler_hook.h"

#include <errno.h>

#include "native/base/signal_chain.h"
#include "native/hooks/imports.h"

static void (*listener)(int signo); // hooks take no argument of ours

static void tell(int signo) {
    int saved_errno = errno;
    listener(signo);
    errno = saved_errno;
}

static int set_action(int signo, const struct sigaction *action, struct sigaction *old,
                      long unused4, long unused5,
                      int (*previous)(int, const struct sigaction *, struct sigaction *)) {
    int result = previous(signo, action, old);
    if (result == 0 && old)
        signal_chain_hide(signo, old);
    if (result == 0 && action)
        tell(signo);
    return result;
}

static sighandler_t set_handler(int signo, sighandler_t handler, long unused3, long unused4,
                                long unused5, sighandler_t (*previous)(int, sighandler_t)) {
    struct sigaction old = {.sa_handler = previous(signo, handler)};
    if (old.sa_handler != SIG_ERR) {
        signal_chain_hide(signo, &old);
        tell(signo);
    }
    return old.sa_handler;
}

void handler_hook_add(void (*changed)(int signo)) {
    static struct import_hook hooks[] = {
        {.name = "sigaction", .hook = set_action},
        {.name = "signal", .hook = set_handler},
        {.name = "__sysv_signal", .hook = set_handler},
    };
    listener = changed;
    for (size_t i = 0; i < ARRAY_LEN(hooks); i++)
        imports_add(&hooks[i]);
}
