// Signal context.
#include "native/events/cpu_state.h"

#include <errno.h>

#include "native/events/cpu_timer.h"
#include "native/events/x86_64/interruption.h"
#include "native/unwind/x86_64/registers.h"

#define LONGEST_TICK_NS (10 * NS_PER_MS)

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

// A perf event falls behind its thread's clock, a little at each context switch. Left with the
// thread, that time would be unsampled when it ends. So what each sample rounds off is pooled, and
// the sample that fills an interval carries it. Returns 1 for that sample.
static int64_t pool_remainder(struct cpu_sampler *sampler, struct cpu_thread *thread) {
    int64_t interval_ns = sampler->options.interval_ns;
    int64_t remainder_ns = thread->latest_ns - thread->reported_ns;
    thread->reported_ns = thread->latest_ns;
    int64_t pooled_ns = atomic_fetch_add(&sampler->rounded_off_ns, remainder_ns) + remainder_ns;
    if (pooled_ns < interval_ns || remainder_ns <= 0)
        return 0;
    sampler->rounded_off_ns -= interval_ns;
    return 1;
}

// Whether the signal fell due somewhere else, while it was blocked.
static bool was_held_back(const struct visit *visit) {
    const struct cpu_sampler *sampler = visit->sampler;
    if (!interruption_follows_unblocking(visit->context))
        return false;
    struct registers registers;
    registers_from_context(&registers, visit->context);
    uintptr_t pc = registers_pc(&registers);
    // pthread_create blocks signals only while it makes the thread, so that time belongs here.
    if (pc >= sampler->create_start && pc < sampler->create_end)
        return false;
    // It may merely have fallen due in this very call, whatever that did to the mask.
    return cpu_thread_owed(sampler, visit->thread, sampler->options.interval_ns / 2) > 1 ||
           !perf_event_has_sample_at(&visit->thread->perf, (uint64_t)-ENOSYS, pc);
}

static void take_sample(const struct visit *visit) {
    struct cpu_sampler *sampler = visit->sampler;
    struct cpu_thread *thread = visit->thread;
    int64_t interval_ns = sampler->options.interval_ns;
    if (was_held_back(visit)) {
        cpu_report_missed(sampler, thread, CPU_MISS_SIGNAL_BLOCKED,
                          cpu_thread_owed(sampler, thread, interval_ns / 2));
        return;
    }
    if (walk_pace_is_resting(&thread->pace, thread->latest_ns)) {
        thread->skipped += !visit->from_timer;
        return;
    }
    int64_t count = intervals_here(visit);
    if (count <= 0)
        return;
    thread->reported_ns += count * interval_ns;
    if (thread->perf_sees_kernel)
        count += pool_remainder(sampler, thread);
    thread->skipped = visit->from_timer ? thread->skipped : 0;

    walk_pace_begin(&thread->pace);
    struct cpu_sample sample = {visit->context, (uint32_t)(thread - sampler->threads),
                                (uint32_t)count, &thread->perf, visit->scratch};
    sampler->consumer.sampled(sampler->consumer.argument, &sample);
    walk_pace_end(&thread->pace, thread->latest_ns, interval_ns);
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

static void visit_with_scratch(void *argument, void *memory) {
    struct visit *visit = argument;
    visit->scratch = memory;
    // First, since the sample empties the ring. The pc stays within its function.
    undo_eintr(visit);
    take_sample(visit);
}

// A host may close all descriptors. The event then stops, or runs on at its first period for as
// long as its ring is mapped. A timer takes over.
static void check_perf(const struct cpu_sampler *sampler, struct cpu_thread *thread) {
    if (thread->perf.fd < 0 || perf_event_is_intact(&thread->perf))
        return;
    perf_event_abandon(&thread->perf);
    thread->perf_sees_kernel = false;
    int64_t interval_ns = sampler->options.interval_ns;
    if (thread->timer < 0 &&
        (thread->timer = cpu_timer_start(thread->tid, sampler->options.signo,
                                         &sample_signal_clients, interval_ns, interval_ns)) >= 0)
        thread->has_spare_timer = true;
}

void cpu_thread_end_random_period(const struct cpu_sampler *sampler, struct cpu_thread *thread) {
    if (thread->period_is_random &&
        !perf_event_set_period(&thread->perf, sampler->options.interval_ns))
        check_perf(sampler, thread);
    thread->period_is_random = false;
}

// Another sampler's signal would put the time where its own event happens.
static bool is_due(const struct visit *visit, const siginfo_t *info) {
    struct cpu_thread *thread = visit->thread;
    if (!visit->from_timer)
        return info->si_fd == thread->perf.fd;
    if (info->si_timerid != thread->timer)
        return false;
    // Beside a perf event, the timer is there for kernel time alone. But if the clock has leapt
    // between two ticks, a hypervisor held the processor, and the kernel charged it to this code.
    if (thread->perf.fd < 0 || interruption_was_in_kernel(visit->context) ||
        info->si_overrun * visit->sampler->options.interval_ns >= 2 * LONGEST_TICK_NS)
        return true;
    check_perf(visit->sampler, thread);
    return thread->perf.fd < 0;
}

void cpu_handle_signal(void *argument, const siginfo_t *info, ucontext_t *context) {
    struct cpu_sampler *sampler = argument;
    struct cpu_thread *thread = &sampler->threads[thread_table_self(sampler->table)];
    struct visit visit = {sampler, thread, context, info->si_signo, info->si_code == SI_TIMER};
    if (!cpu_thread_try_own(thread))
        return; // the time stays owed
    if (is_due(&visit, info)) {
        if (!visit.from_timer)
            cpu_thread_end_random_period(sampler, thread);
        thread->latest_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
        if (!scratch_run_in_handler(sampler->scratch, context, visit_with_scratch, &visit))
            cpu_report_missed(sampler, thread, CPU_MISS_NO_SCRATCH, intervals_here(&visit));
        perf_event_drop_stacks(&thread->perf); // they would not match the next user stack
    }
    thread->state = CPU_THREAD_IDLE;
}
