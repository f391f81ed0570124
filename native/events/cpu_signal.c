// Signal context.
#include "native/events/cpu_state.h"

#include <errno.h>

#include "native/base/clock.h"
#include "native/base/guard.h"
#include "native/base/x86_64/call_on_stack.h"
#include "native/events/x86_64/interruption.h"

struct cpu_sampler *_Atomic cpu_active;
atomic_int cpu_handlers_running;

struct visit {
    struct cpu_sampler *sampler;
    struct cpu_thread *thread;
    ucontext_t *context;
    int signo;
    bool from_timer;
    char *scratch;
};

void cpu_report_missed(struct cpu_sampler *sampler, struct cpu_thread *thread, enum cpu_miss why,
                       int64_t count) {
    if (count <= 0)
        return;
    thread->reported_ns += count * sampler->options.interval_ns;
    sampler->consumer.missed(sampler->consumer.argument, (uint32_t)(thread - sampler->threads), why,
                             (uint32_t)count);
}

// How many intervals belong on the interrupted stack.
static int64_t intervals_here(const struct visit *visit) {
    const struct cpu_thread *thread = visit->thread;
    int64_t nearest =
        cpu_thread_owed(visit->sampler, thread, visit->sampler->options.interval_ns / 2);
    if (thread->perf.fd < 0 || thread->perf_sees_kernel)
        return nearest;
    // This perf event is silent whenever it falls due in the kernel. What that leaves owed is
    // kernel time, and goes to the next stack that the timer finds in the kernel.
    if (!visit->from_timer)
        return MIN(nearest, 1 + (int64_t)thread->skipped);
    return cpu_thread_owed(visit->sampler, thread, 0);
}

static void take_sample(const struct visit *visit) {
    struct cpu_sampler *sampler = visit->sampler;
    struct cpu_thread *thread = visit->thread;
    int64_t interval_ns = sampler->options.interval_ns;
    if (interruption_follows_unblocking(visit->context)) {
        cpu_report_missed(sampler, thread, CPU_MISS_SIGNAL_BLOCKED,
                          cpu_thread_owed(sampler, thread, interval_ns / 2));
        return;
    }
    if (thread->latest_ns < thread->resume_ns) {
        thread->skipped += !visit->from_timer;
        return;
    }
    int64_t count = intervals_here(visit);
    if (count <= 0)
        return;
    thread->reported_ns += count * interval_ns;
    thread->skipped = visit->from_timer ? thread->skipped : 0;

    int64_t began_ns = clock_ns(CLOCK_MONOTONIC);
    struct cpu_sample sample = {visit->context, (uint32_t)(thread - sampler->threads),
                                (uint32_t)count, &thread->perf, visit->scratch};
    sampler->consumer.sampled(sampler->consumer.argument, &sample);
    // A very deep stack at a short interval could leave the thread no time of its own. Let it run
    // for as long as we did; the next sample carries the weight.
    if (clock_ns(CLOCK_MONOTONIC) - began_ns > interval_ns / 2)
        thread->resume_ns = 2 * clock_ns(CLOCK_THREAD_CPUTIME_ID) - thread->latest_ns;
}

// Whether a signal of the host's may have ended a wait too. It would be pending now, or its handler
// would have run already, holding ours back. A host with such a handler must expect EINTR anyway.
static bool host_may_have_interrupted(const struct visit *visit) {
    const struct cpu_consumer *consumer = &visit->sampler->consumer;
    sigset_t pending;
    sigpending(&pending);
    for (int signo = 1; signo < NSIG; signo++) {
        if (signo == visit->signo || signo == SIGSEGV || signo == SIGBUS ||
            sigismember(&visit->context->uc_sigmask, signo) == 1)
            continue;
        uintptr_t handler = signal_chain_handler_blocking(signo, visit->signo);
        if (sigismember(&pending, signo) == 1 ||
            (handler && !consumer->is_runtime_code(consumer->argument, handler)))
            return true;
    }
    return false;
}

// We signal a thread only while it runs, so a wait that only we cut short had not begun.
static void undo_eintr(const struct visit *visit) {
    long call = interruption_wait_cut_short(visit->context, &visit->thread->perf);
    if (call >= 0 && !host_may_have_interrupted(visit))
        interruption_repeat_call(visit->context, call);
}

static void visit_on_own_stack(void *argument) {
    const struct visit *visit = argument;
    // The kernel now takes the alternate stack to be unused, and would put a fault's frame over
    // this signal's. Returning from the handler brings the stack back.
    if (!(visit->context->uc_stack.ss_flags & SS_DISABLE) && visit->context->uc_stack.ss_size > 0)
        sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
    bool outer = guard_begin(&visit->context->uc_sigmask);
    // First, since the sample empties the ring. The pc stays within its function.
    undo_eintr(visit);
    take_sample(visit);
    guard_end(outer);
}

static bool visit_with_scratch(struct visit *visit) {
    struct cpu_sampler *sampler = visit->sampler;
    for (size_t slot = 0; slot < CPU_SCRATCH_SLOTS; slot++) {
        if (sampler->slot_taken[slot] || atomic_exchange(&sampler->slot_taken[slot], true))
            continue;
        visit->scratch = sampler->slots + slot * sampler->slot_size + CPU_SCRATCH_STACK;
        call_on_stack(visit, visit_on_own_stack, visit->scratch);
        sampler->slot_taken[slot] = false;
        return true;
    }
    return false;
}

static void handle(struct visit *visit) {
    struct cpu_sampler *sampler = visit->sampler;
    struct cpu_thread *thread = &sampler->threads[thread_table_self(sampler->table)];
    if (!cpu_thread_try_own(thread))
        return; // the time stays owed
    visit->thread = thread;
    // Beside a perf event, the timer is there for kernel time alone.
    if (!visit->from_timer || thread->perf.fd < 0 || interruption_was_in_kernel(visit->context)) {
        thread->latest_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
        if (!visit->from_timer)
            cpu_thread_end_random_period(sampler, thread);
        if (!visit_with_scratch(visit))
            cpu_report_missed(sampler, thread, CPU_MISS_NO_SCRATCH, intervals_here(visit));
        perf_event_drop_stacks(&thread->perf); // they would not match the next user stack
    }
    thread->state = CPU_THREAD_IDLE;
}

bool cpu_owns_signal(const siginfo_t *info) {
    return info->si_code == POLL_IN ||
           (info->si_code == SI_TIMER && info->si_value.sival_ptr == (void *)&cpu_active);
}

bool cpu_claim_signal(siginfo_t *info, void *context) {
    if (!cpu_owns_signal(info))
        return false;
    bool from_timer = info->si_code == SI_TIMER;
    int saved_errno = errno;
    cpu_handlers_running++;
    struct cpu_sampler *sampler = cpu_active;
    if (sampler)
        handle(&(struct visit){.sampler = sampler,
                               .context = context,
                               .signo = info->si_signo,
                               .from_timer = from_timer});
    cpu_handlers_running--;
    errno = saved_errno;
    return true;
}
