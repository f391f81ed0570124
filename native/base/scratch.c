// Signal context.
#include "native/base/scratch.h"

#include "native/base/guard.h"
#include "native/base/x86_64/call_on_stack.h"

struct call {
    void (*function)(void *, void *);
    void *argument;
    void *memory;
    const ucontext_t *context;
};

static void enter(void *argument) {
    const struct call *call = argument;
    call->function(call->argument, call->memory);
}

static void enter_from_handler(void *argument) {
    const struct call *call = argument;
    // The kernel now takes the alternate stack to be unused, and would put a fault's frame over
    // this signal's. Returning from the handler brings the stack back.
    if (!(call->context->uc_stack.ss_flags & SS_DISABLE) && call->context->uc_stack.ss_size > 0)
        sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
    bool outer = guard_begin(&call->context->uc_sigmask);
    call->function(call->argument, call->memory);
    guard_end(outer);
}

static bool run(struct scratch *scratch, struct call *call) {
    for (size_t slot = 0; slot < SCRATCH_SLOTS; slot++) {
        if (scratch->taken[slot] || atomic_exchange(&scratch->taken[slot], true))
            continue;
        call->memory = scratch->slots + slot * scratch->slot_size + SCRATCH_STACK;
        call_on_stack(call, call->context ? enter_from_handler : enter, call->memory);
        scratch->taken[slot] = false;
        return true;
    }
    return false;
}

bool scratch_run(struct scratch *scratch, void (*function)(void *, void *), void *argument) {
    return run(scratch, &(struct call){function, argument});
}

bool scratch_run_in_handler(struct scratch *scratch, const ucontext_t *context,
                            void (*function)(void *, void *), void *argument) {
    return run(scratch, &(struct call){function, argument, .context = context});
}
