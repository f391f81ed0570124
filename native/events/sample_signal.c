#include "native/events/sample_signal.h"

#include "native/base/clock.h"
#include "native/hooks/signal_wait_hook.h"

#define STUCK_HANDLER_NS (2 * NS_PER_S)

// These outlive the samplers, because their last signals do.
static struct signal_chain chains[NSIG];

// Before Linux 4.19 a signal makes fork start again, and a large process would never finish.
static SIGNAL_SAFE_TLS sigset_t mask_before_fork;
static _Atomic int fork_blocked_signo;

static void before_fork(void) {
    sigset_t ours;
    sigemptyset(&ours);
    sigaddset(&ours, fork_blocked_signo);
    pthread_sigmask(SIG_BLOCK, &ours, &mask_before_fork);
}

static void after_fork(void) {
    pthread_sigmask(SIG_SETMASK, &mask_before_fork, NULL);
}

enum signal_chain_state sample_signal_take(int signo) {
    struct signal_chain *chain = &chains[signo];
    if (!chain->signo) {
        chain->signo = signo;
        chain->claim = sample_signal_claim;
        chain->exclusive = true;
        signal_wait_hook_hide(signo, sample_signal_is_ours);
    }
    if (!atomic_exchange(&fork_blocked_signo, signo))
        pthread_atfork(before_fork, after_fork, after_fork);
    return signal_chain_raise(chain, false);
}

bool sample_signal_add(const struct signal_client *client, int signo, struct error *error) {
    if (sample_signal_take(signo) == SIGNAL_CHAIN_NOT_ON_TOP)
        return error_set(error, "cannot handle signal %d; choose another with signal=", signo);
    for (size_t i = 0; i < ARRAY_LEN(sample_signal_clients.client); i++) {
        if (!sample_signal_clients.client[i] && sample_signal_clients.running[i] == 0) {
            sample_signal_clients.client[i] = client;
            return true;
        }
    }
    return error_set(error, "too many samplers share signal %d", signo);
}

bool sample_signal_remove(const struct signal_client *client) {
    int64_t deadline = clock_ns(CLOCK_MONOTONIC) + STUCK_HANDLER_NS;
    for (size_t i = 0; i < ARRAY_LEN(sample_signal_clients.client); i++) {
        if (sample_signal_clients.client[i] != client)
            continue;
        sample_signal_clients.client[i] = NULL;
        while (sample_signal_clients.running[i] > 0)
            if (usleep(100), clock_ns(CLOCK_MONOTONIC) > deadline)
                return false;
    }
    return true;
}

void sample_signal_forget_clients(void) {
    for (size_t i = 0; i < ARRAY_LEN(sample_signal_clients.client); i++) {
        sample_signal_clients.client[i] = NULL;
        sample_signal_clients.running[i] = 0;
    }
}
