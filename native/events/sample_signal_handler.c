// Signal context.
#include "native/events/sample_signal.h"

#include <errno.h>

struct sample_signal_clients sample_signal_clients;

bool sample_signal_is_ours(const siginfo_t *info) {
    bool (*expects)(void) = sample_signal_clients.expects_kernel_signal;
    return info->si_code == POLL_IN || (info->si_code == SI_KERNEL && expects && expects()) ||
           (info->si_code == SI_TIMER && info->si_value.sival_ptr == &sample_signal_clients);
}

bool sample_signal_claim(siginfo_t *info, void *context) {
    if (!sample_signal_is_ours(info))
        return false;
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
