#include "native/hooks/fork_hook.h"

#include <errno.h>

#include "native/hooks/imports.h"

static struct fork_listener told; // hooks take no argument of ours

// `daemon` and `forkpty` fork inside the C library. Each of the three gives 0 in the child.
static int fork_hooked(long first, long second, long third, long fourth, long unused5,
                       int (*previous)(long, long, long, long)) {
    pid_t parent = getpid();
    bool state = told.before();
    int result = previous(first, second, third, fourth);
    int saved_errno = errno;
    (result == 0 || (result < 0 && getpid() != parent) ? told.after_in_child
                                                       : told.after_in_parent)(state);
    errno = saved_errno;
    return result;
}

void fork_hook_add(struct fork_listener listener) {
    static struct import_hook hooks[] = {
        {.name = "fork", .hook = fork_hooked},
        {.name = "daemon", .hook = fork_hooked},
        {.name = "forkpty", .hook = fork_hooked},
    };
    told = listener;
    for (size_t i = 0; i < ARRAY_LEN(hooks); i++)
        imports_add(&hooks[i]);
}
