#include "native/hooks/thread_hook.h"

#include <errno.h>
#include <stdatomic.h>

#include "native/hooks/imports.h"

typedef void *thread_function(void *);

// Carries the host's function to its new thread. When all are taken a thread starts unhooked, and
// is found by the scan.
struct handover {
    thread_function *_Atomic function; // NULL while free
    void *argument;
};

// Hooks take no argument of ours.
static struct handover handovers[4096];
static atomic_uint next_handover;
static pthread_key_t ending_key;
static pthread_mutex_t listener_lock = PTHREAD_MUTEX_INITIALIZER;
static const struct thread_listener *_Atomic current_listener;

// For a handler of the host's that interrupts the listener, and calls `exit`.
static SIGNAL_SAFE_TLS volatile bool is_notifying;

bool thread_hook_is_notifying(void) {
    return is_notifying;
}

static void notify(bool started) {
    if (!current_listener) // also keeps a forked child away from the lock
        return;
    int saved_errno = errno;
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    is_notifying = true;
    {
        SCOPED_LOCK(&listener_lock);
        const struct thread_listener *listener = current_listener;
        if (listener)
            (started ? listener->started : listener->ending)(listener->argument);
    }
    is_notifying = false;
    pthread_setcancelstate(cancel_state, NULL);
    errno = saved_errno;
}

// A key's destructor also runs after pthread_exit and cancellation, and needs no frame of ours.
static void on_thread_end(void *unused) {
    notify(false);
}

static void *start_thread_hooked(void *argument) {
    struct handover *handover = argument;
    thread_function *function = handover->function;
    argument = handover->argument;
    handover->function = NULL;
    pthread_setspecific(ending_key, &ending_key);
    notify(true);
    return function(argument); // a tail call, so the thread's stack is as it would be without us
}

static struct handover *claim_handover(thread_function *function, void *argument) {
    for (size_t tried = 0; tried < ARRAY_LEN(handovers); tried++) {
        struct handover *handover = &handovers[next_handover++ % ARRAY_LEN(handovers)];
        thread_function *none = NULL;
        if (atomic_compare_exchange_strong(&handover->function, &none, function)) {
            handover->argument = argument;
            return handover;
        }
    }
    return NULL;
}

static int create_thread_hooked(pthread_t *thread, const pthread_attr_t *attributes,
                                thread_function *function, void *argument, long unused5,
                                __typeof__(pthread_create) *previous) {
    struct handover *handover = current_listener ? claim_handover(function, argument) : NULL;
    if (!handover)
        return previous(thread, attributes, function, argument);
    int result = previous(thread, attributes, start_thread_hooked, handover);
    if (result != 0)
        handover->function = NULL;
    return result;
}

static void after_fork_in_child(void) {
    current_listener = NULL;
    pthread_mutex_init(&listener_lock, NULL);
}

void thread_hook_add(void) {
    static struct import_hook hook = {.name = "pthread_create", .hook = create_thread_hooked};
    if (pthread_key_create(&ending_key, on_thread_end) == 0 &&
        pthread_atfork(NULL, NULL, after_fork_in_child) == 0)
        imports_add(&hook);
}

void thread_hook_listen(const struct thread_listener *listener) {
    SCOPED_LOCK(&listener_lock);
    current_listener = listener;
}
