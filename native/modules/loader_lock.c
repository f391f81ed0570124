#include "native/modules/loader_lock.h"

#include <link.h>
#include <stdatomic.h>

#include "native/base/clock.h"

// Shared with the fork handlers, which take no argument. A child keeps `forks` raised.
static atomic_int holders;
static atomic_int forks;
static atomic_bool is_lost;

static void before_fork(void) {
    forks++;
    // Bounded, since the forking thread may itself hold the lock that they wait for.
    int64_t deadline = clock_ns(CLOCK_MONOTONIC) + NS_PER_S;
    while (holders > 0 && clock_ns(CLOCK_MONOTONIC) < deadline)
        usleep(50);
}

static void after_fork_in_parent(void) {
    forks--;
}

static void after_fork_in_child(void) {
    is_lost = true;
}

bool loader_lock_is_lost(void) {
    return is_lost;
}

void loader_lock_reopen(void) {
    holders = forks = 0;
    is_lost = false;
}

static void watch_forks(void) {
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

struct call {
    void (*function)(void *, struct loader_counts);
    void *argument;
};

static int call_once(struct dl_phdr_info *info, size_t size, void *argument) {
    struct call *call = argument;
    call->function(call->argument, (struct loader_counts){info->dlpi_adds, info->dlpi_subs});
    return 1;
}

bool loader_lock_run(void (*function)(void *, struct loader_counts), void *argument) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);

    // Our work opens files, and a thread cancelled there would keep the lock.
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    holders++;
    bool allowed = forks == 0;
    if (allowed)
        dl_iterate_phdr(call_once, &(struct call){function, argument});
    holders--;
    pthread_setcancelstate(cancel_state, NULL);
    return allowed;
}
