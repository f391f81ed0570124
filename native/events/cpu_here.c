// A sample that a thread takes of itself, for the time in which it has no perf event or timer.
#include "native/events/cpu_state.h"

#include "native/base/guard.h"
#include "native/base/x86_64/context_here.h"

struct call {
    const struct cpu_consumer *consumer;
    struct cpu_sample sample;
};

static void call_consumer(void *argument, void *memory) {
    struct call *call = argument;
    call->sample.scratch = memory;
    bool outer = guard_begin(NULL);
    call->consumer->sampled(call->consumer->argument, &call->sample);
    guard_end(outer);
}

void cpu_report_here(struct cpu_sampler *sampler, struct cpu_thread *thread, int64_t count) {
    if (count <= 0)
        return;
    ucontext_t context;
    uint32_t index = (uint32_t)(thread - sampler->threads);
    struct call call = {&sampler->consumer, {&context, index, (uint32_t)count, &thread->perf}};
    // The host's handlers must not run on our stack, and the guard needs its faults.
    sigset_t mask;
    sigset_t before;
    sigfillset(&mask);
    sigdelset(&mask, SIGSEGV);
    sigdelset(&mask, SIGBUS);
    pthread_sigmask(SIG_SETMASK, &mask, &before);
    context_here(&context);
    if (!scratch_run(sampler->scratch, call_consumer, &call))
        sampler->consumer.missed(sampler->consumer.argument, index, CPU_MISS_NO_SCRATCH,
                                 (uint32_t)count);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}
