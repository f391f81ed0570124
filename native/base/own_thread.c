#include "native/base/own_thread.h"

#include <locale.h>
#include <signal.h>
#include <string.h>

SIGNAL_SAFE_TLS bool own_thread_is_current;
SIGNAL_SAFE_TLS bool own_thread_was_started;
_Atomic int own_thread_count;

struct start {
    const char *name;
    void (*function)(void *);
    void *argument;
    int signo;
};

bool own_thread_has_name(const char *name) {
    return strncmp(name, "straddle", 8) == 0 && (!name[8] || name[8] == '-');
}

struct own_scope own_thread_enter(void) {
    struct own_scope scope = {.was_own = own_thread_is_current};
    own_thread_is_current = true;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &scope.cancel_state);
    scope.locale = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    scope.outer_locale = uselocale(scope.locale);
    return scope;
}

void own_thread_leave(const struct own_scope *scope) {
    uselocale(scope->outer_locale);
    if (scope->locale)
        freelocale(scope->locale);
    own_thread_is_current = scope->was_own;
    pthread_setcancelstate(scope->cancel_state, NULL);
}

static void *run(void *argument) {
    SCOPED_OWN_THREAD;
    struct start start = *(struct start *)argument;
    free(argument);
    own_thread_was_started = true;
    sigset_t ours;
    sigemptyset(&ours);
    if (start.signo)
        sigaddset(&ours, start.signo);
    pthread_sigmask(SIG_UNBLOCK, &ours, NULL);
    pthread_setname_np(pthread_self(), start.name);
    start.function(start.argument);
    own_thread_count--;
    return NULL;
}

bool own_thread_start(pthread_t *thread, const char *name, int signo, void (*function)(void *),
                      void *argument, struct error *error) {
    struct start *start = malloc(sizeof *start);
    if (!start)
        return error_set(error, "out of memory for the thread %s", name);
    *start = (struct start){name, function, argument, signo};
    sigset_t blocked;
    sigset_t own;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGSEGV);
    sigdelset(&blocked, SIGBUS);
    pthread_sigmask(SIG_SETMASK, &blocked, &own);
    own_thread_count++;
    int cause = pthread_create(thread, NULL, run, start);
    own_thread_count -= cause != 0;
    if (cause == 0)
        pthread_setname_np(*thread, name); // it may not have run yet
    pthread_sigmask(SIG_SETMASK, &own, NULL);
    if (cause == 0)
        return true;
    free(start);
    return error_set(error, "cannot start the thread %s: %s", name, strerror(cause));
}
