// Signal context.
#include "native/events/sample_signal.h"

#include <errno.h>
#include <sys/syscall.h>

#include "native/base/own_thread.h"

struct sample_signal_clients sample_signal_clients;

bool sample_signal_is_ours(const siginfo_t *info) {
    bool (*expects)(void) = sample_signal_clients.expects_kernel_signal;
    return info->si_code == POLL_IN || (info->si_code == SI_KERNEL && expects && expects()) ||
           (info->si_code == SI_TIMER && info->si_value.sival_ptr == &sample_signal_clients);
}

// The kernel gives a signal for the process to any thread that does not block it. Ours blocks it
// from now on, and sends it again. With the sender's own id for the process, its details are kept.
static void hand_back(siginfo_t *info, ucontext_t *context) {
    sigaddset(&context->uc_sigmask, info->si_signo);
    if (info->si_code != SI_TKILL)
        syscall(SYS_rt_sigqueueinfo, syscall(SYS_gettid), info->si_signo, info);
}

bool sample_signal_claim(siginfo_t *info, void *context) {
    if (!sample_signal_is_ours(info)) {
        if (own_thread_was_started)
            hand_back(info, context);
        return own_thread_was_started;
    }
    int saved_errno = errno;
    struct sample_signal_clients *clients = &sample_signal_clients;
    for (size_t i = 0; i < ARRAY_LEN(clients->client); i++) {
        if (!clients->client[i])
            continue;
        clients->running[i]++;
        const struct signal_client *client = clients->client[i];
        if (client)
            client->handle(client->argument, info, context);
        clients->running[i]--;
    }
    errno = saved_errno;
    return true;
}
