// Shares a signal with the host: we look at each one first, and pass on what is not ours.
//
// The host may put a handler over ours at any time, and may pass signals down to the one it found.
// So each time we go on top we do it through a new entry point, which passes on to the handler
// that it replaced. A signal passes each layer once. Safe in signal context.
#pragma once

#include <signal.h>
#include <stdatomic.h>

#include "native/base/util.h"

enum {
    SIGNAL_CHAIN_LAYERS = 8
};

// Must live as long as the process. Set the first three fields and leave the rest zero.
struct signal_chain {
    int signo;
    // Returns true if the signal was ours.
    bool (*claim)(siginfo_t *info, void *context);
    // True: `claim` runs with all but the fault signals blocked, on the alternate stack if there is
    // one. False: it runs with the mask and flags of the host's handler.
    bool exclusive;

    atomic_flag changing;
    int layer_count;
    struct sigaction replaced[SIGNAL_CHAIN_LAYERS];
};

enum signal_chain_state {
    SIGNAL_CHAIN_ON_TOP,    // it was already
    SIGNAL_CHAIN_RAISED,    // it is now
    SIGNAL_CHAIN_NOT_ON_TOP // out of layers, or another thread is changing it
};

// Puts our handler on top unless it is there. With `only_over_handler`, a signal that has no
// handler is left alone.
enum signal_chain_state signal_chain_raise(struct signal_chain *chain, bool only_over_handler);

// If `action` is ours, makes it the one that ours replaced.
void signal_chain_hide(int signo, struct sigaction *action);

// The handler of `signo` if it blocks `other` while it runs, or else 0.
uintptr_t signal_chain_handler_blocking(int signo, int other);
