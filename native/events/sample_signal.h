// The one signal that all samplers share.
//
// The kernel merges signals that are pending together. So every client is called for each signal,
// and must tell by its own state what is due.
#pragma once

#include <ucontext.h>

#include "native/base/error.h"
#include "native/base/signal_chain.h"

struct signal_client {
    // In signal context, on the thread's own stack. errno is saved around it.
    void (*handle)(void *argument, const siginfo_t *info, ucontext_t *context);
    void *argument;
};

// Puts our handler on top. Call it again from time to time, since the host may replace it.
enum signal_chain_state sample_signal_take(int signo);

// Takes the signal too. `client` must live until it is removed. One thread at a time may call
// these.
bool sample_signal_add(const struct signal_client *client, int signo, struct error *error);
// Returns false if a handler is stuck, and may still call the client.
bool sample_signal_remove(const struct signal_client *client);

// In a forked child, where those of the parent mean nothing.
void sample_signal_forget_clients(void);

// What the handler shares with the above. Our timers carry the address of this as their tag.
extern struct sample_signal_clients {
    const struct signal_client *_Atomic client[8];
    atomic_int running[8];
    // Optional: whether a signal from the kernel itself, with no other mark, is ours. Signal
    // context.
    bool (*_Atomic expects_kernel_signal)(void);
} sample_signal_clients;

bool sample_signal_is_ours(const siginfo_t *info);
bool sample_signal_claim(siginfo_t *info, void *context);
