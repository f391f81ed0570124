// Starts the agent's own threads.
#pragma once

#include "native/base/error.h"

// The thread takes none of the host's signals. It takes `signo`, ours, so that its cost shows in
// the profile; that is 0 where no handler of ours would hand the host's back. It runs in the C
// locale. `name` must outlive it.
bool own_thread_start(pthread_t *thread, const char *name, int signo, void (*function)(void *),
                      void *argument, struct error *error);

// How many of them this process has.
extern _Atomic int own_thread_count;

// Whether this is the name of such a thread: `straddle`, or that with a dash and more.
bool own_thread_has_name(const char *name);

// Set on those threads, and on the host's while they do our work. Hooks leave them alone.
extern SIGNAL_SAFE_TLS bool own_thread_is_current;

// Set on those threads alone.
extern SIGNAL_SAFE_TLS bool own_thread_was_started;

// Makes the calling thread ours until the end of the scope: not cancellable, and in the C locale,
// since the JVM takes on the user's, whose numbers may have a decimal comma.
#define SCOPED_OWN_THREAD                                                                          \
    struct own_scope own_scope CLEANUP(own_thread_leave) __attribute__((unused)) =                 \
        own_thread_enter()

struct own_scope {
    bool was_own;
    int cancel_state;
    void *outer_locale;
    void *locale;
};

struct own_scope own_thread_enter(void);
void own_thread_leave(const struct own_scope *scope);
