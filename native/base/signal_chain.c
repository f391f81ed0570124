// Signal context.
#include "native/base/signal_chain.h"

#include <ucontext.h>

#include "native/base/x86_64/handler_entry.h"

// glibc's own entry point. The JDK's libjsig interposes `sigaction`, and would file our handler
// behind the JVM's.
// NOLINTNEXTLINE(bugprone-reserved-identifier)
extern int __sigaction(int signo, const struct sigaction *action, struct sigaction *old);

// Signal handlers take no argument of ours, so they find their chain here.
static struct signal_chain *_Atomic chains[NSIG];

static bool has_handler(const struct sigaction *action) {
    return action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN;
}

static void reset_to_default(int signo) {
    __sigaction(signo, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
}

// Does what the kernel would have done without any handler.
static void act_by_default(const struct sigaction *action, int signo, const siginfo_t *info) {
    bool is_fault = (signo == SIGSEGV || signo == SIGBUS) && info->si_code > 0;
    bool is_ignored = action->sa_handler == SIG_IGN || signo == SIGURG || signo == SIGWINCH;
    if (is_ignored && !is_fault)
        return;
    reset_to_default(signo);
    if (!is_fault) // a fault repeats itself when the handler returns
        raise(signo);
}

static void enter_host_mask(const struct sigaction *action, int signo, const ucontext_t *context) {
    sigset_t mask = action->sa_mask;
    for (int other = 1; other < NSIG; other++)
        if (sigismember(&context->uc_sigmask, other) == 1)
            sigaddset(&mask, other);
    if (!(action->sa_flags & SA_NODEFER))
        sigaddset(&mask, signo);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
}

// A host that puts its handler back over ours may save ours as the one to pass down to, and so come
// round to the same layer again. The signal then goes on to the layer before. Layers passed are
// marked in uc_link, which the kernel zeroes and never reads; a mark elsewhere would outlive a
// longjmp.
static int first_layer_not_passed(int layer, ucontext_t *context) {
    uintptr_t passed = context ? (uintptr_t)context->uc_link : UINTPTR_MAX;
    if (passed >> SIGNAL_CHAIN_LAYERS)
        return layer;
    while (layer >= 0 && (passed >> layer & 1))
        layer--;
    if (layer >= 0)
        context->uc_link = (ucontext_t *)(passed | 1U << layer);
    return layer;
}

// Apart from `dispatch`, so that our own signals do not pay for its stack.
__attribute__((noinline)) static void pass_on(const struct signal_chain *chain, int layer,
                                              siginfo_t *info, void *context) {
    static const struct sigaction no_handler = {.sa_handler = SIG_DFL};
    layer = first_layer_not_passed(layer, context);
    const struct sigaction *action = layer < 0 ? &no_handler : &chain->replaced[layer];
    if (!has_handler(action)) {
        act_by_default(action, chain->signo, info);
        return;
    }
    if (action->sa_flags & SA_RESETHAND)
        reset_to_default(chain->signo);
    if (chain->exclusive && context)
        enter_host_mask(action, chain->signo, context);
    if (action->sa_flags & SA_SIGINFO)
        action->sa_sigaction(chain->signo, info, context);
    else
        action->sa_handler(chain->signo);
}

static void dispatch(int layer, int signo, siginfo_t *info, void *context) {
    handler_entry_prepare();
    const struct signal_chain *chain = chains[signo];
    // A host handler that passes a signal down may have no details to give.
    siginfo_t *details = info ? info : &(siginfo_t){.si_signo = signo};
    if (!info || !context || !chain->claim(info, context))
        pass_on(chain, layer, details, context);
}

#define ENTRY(layer)                                                                               \
    static void entry_##layer(int signo, siginfo_t *info, void *context) {                         \
        dispatch(layer, signo, info, context);                                                     \
    }
// clang-format off
ENTRY(0) ENTRY(1) ENTRY(2) ENTRY(3) ENTRY(4) ENTRY(5) ENTRY(6) ENTRY(7)

static void (*const entries[SIGNAL_CHAIN_LAYERS])(int, siginfo_t *, void *) = {
    entry_0, entry_1, entry_2, entry_3, entry_4, entry_5, entry_6, entry_7,
};
// clang-format on

static bool is_ours(const struct sigaction *action) {
    for (int layer = 0; layer < SIGNAL_CHAIN_LAYERS; layer++)
        if (action->sa_sigaction == entries[layer])
            return true;
    return false;
}

void signal_chain_hide(int signo, struct sigaction *action) {
    for (int layer = 0; signo > 0 && signo < NSIG && chains[signo] && layer < SIGNAL_CHAIN_LAYERS;
         layer++)
        if (action->sa_sigaction == entries[layer])
            *action = chains[signo]->replaced[layer];
}

// Returns the layer that passes on to `host`, or -1 if there is none left.
static int layer_for(struct signal_chain *chain, const struct sigaction *host) {
    for (int layer = 0; layer < chain->layer_count; layer++)
        if (chain->replaced[layer].sa_handler == host->sa_handler &&
            chain->replaced[layer].sa_flags == host->sa_flags)
            return layer;
    if (chain->layer_count == SIGNAL_CHAIN_LAYERS)
        return -1;
    chain->replaced[chain->layer_count] = *host;
    return chain->layer_count++;
}

static bool install_over(struct signal_chain *chain, const struct sigaction *host) {
    int layer = layer_for(chain, host);
    if (layer < 0)
        return false;
    struct sigaction ours = *host;
    if (chain->exclusive) {
        // sigfillset leaves out glibc's own signals, and a cancellation would unwind out of
        // `claim`.
        __builtin_memset(&ours.sa_mask, 0xff, sizeof ours.sa_mask);
        sigdelset(&ours.sa_mask, SIGSEGV);
        sigdelset(&ours.sa_mask, SIGBUS);
        // A host without SA_RESTART may count on its signal ending a wait.
        ours.sa_flags = (has_handler(host) ? host->sa_flags & SA_RESTART : SA_RESTART) | SA_ONSTACK;
    }
    ours.sa_flags = (int)((unsigned)ours.sa_flags & ~(unsigned)SA_RESETHAND) | SA_SIGINFO;
    ours.sa_sigaction = entries[layer];
    chains[chain->signo] = chain;

    struct sigaction found;
    if (__sigaction(chain->signo, &ours, &found) != 0)
        return false;
    if (found.sa_handler == host->sa_handler || is_ours(&found))
        return true;
    // The host changed its handler since we looked. Its choice stands until we look again.
    __sigaction(chain->signo, &found, NULL);
    return false;
}

enum signal_chain_state signal_chain_raise(struct signal_chain *chain, bool only_over_handler) {
    struct sigaction current;
    if (__sigaction(chain->signo, NULL, &current) != 0)
        return SIGNAL_CHAIN_NOT_ON_TOP;
    if (is_ours(&current))
        return SIGNAL_CHAIN_ON_TOP;
    if ((only_over_handler && !has_handler(&current)) || atomic_flag_test_and_set(&chain->changing))
        return SIGNAL_CHAIN_NOT_ON_TOP;
    bool installed = install_over(chain, &current);
    atomic_flag_clear(&chain->changing);
    return installed ? SIGNAL_CHAIN_RAISED : SIGNAL_CHAIN_NOT_ON_TOP;
}

uintptr_t signal_chain_handler_blocking(int signo, int other) {
    struct sigaction action;
    bool blocks = __sigaction(signo, NULL, &action) == 0 && has_handler(&action) &&
                  sigismember(&action.sa_mask, other) == 1;
    return blocks ? (uintptr_t)action.sa_handler : 0;
}
