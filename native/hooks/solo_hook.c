#include "native/hooks/solo_hook.h"

#include <errno.h>

#include "native/hooks/imports.h"

// Hooks take no argument of ours.
static bool (*tell_before)(void);
static void (*tell_after)(void);

static int call_alone(long first, long second, long third, long unused4, long unused5,
                      int (*previous)(long, long, long)) {
    bool has_paused = tell_before();
    int result = previous(first, second, third);
    int saved_errno = errno;
    if (has_paused)
        tell_after();
    errno = saved_errno;
    return result;
}

void solo_hook_add(bool (*before)(void), void (*after)(void)) {
    static struct import_hook hooks[] = {
        {"setuid"},    {"setgid"},    {"seteuid"},   {"setegid"},    {"setreuid"}, {"setregid"},
        {"setresuid"}, {"setresgid"}, {"setgroups"}, {"initgroups"}, {"unshare"},  {"setns"},
    };
    tell_before = before;
    tell_after = after;
    for (size_t i = 0; i < ARRAY_LEN(hooks); i++) {
        hooks[i].hook = call_alone;
        imports_add(&hooks[i]);
    }
}
