// Signal context.
#include "agent/recorder/sources/counter_state.h"

static void take_sample(struct collector *collector, const struct counter *counter, uint32_t index,
                        ucontext_t *context) {
    struct counter_thread *thread = &counter->threads[index];
    int64_t before = perf_event_count(&thread->perf);
    int64_t count = (before - thread->reported + counter->period / 2) / counter->period;
    if (before < 0 || count <= 0)
        return;
    int64_t began_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    uint32_t stack = collector_walk_in_handler(collector, context);
    collector->threads->walked_ns[index] += clock_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns;
    collector_queue(collector, collector_sample(collector, index, counter->event, stack,
                                                (uint32_t)count, count * counter->period));
    // What the walk itself caused is not the program's, and must not set off the next walk.
    thread->reported += count * counter->period + MAX(perf_event_count(&thread->perf) - before, 0);
}

void counters_handle_signal(void *argument, const siginfo_t *info, ucontext_t *context) {
    const struct counters *counters = argument;
    struct collector *collector = counters->setup->collector;
    if (info->si_code != POLL_IN)
        return;
    uint32_t index = thread_table_self(collector->threads);
    for (const struct counter *counter = counters->items;
         counter < counters->items + counters->count; counter++) {
        struct counter_thread *thread = &counter->threads[index];
        if (!atomic_exchange(&thread->is_free, false))
            continue;
        if (thread->perf.fd == info->si_fd)
            take_sample(collector, counter, index, context);
        thread->is_free = true;
    }
}
