// Signal context.
#include "agent/recorder/sources/wall_state.h"

void wall_queue(struct wall *wall, uint32_t thread, uint32_t stack, enum thread_state state,
                int64_t ticks) {
    if (ticks <= 0 || (state == THREAD_RUNNING && !wall->counts_running))
        return;
    struct raw_sample sample = collector_sample(wall->collector, thread, wall->event, stack,
                                                (uint32_t)ticks, ticks * wall->interval_ns);
    sample.labels = store_add_label(wall->collector->store, sample.labels, wall->state_key,
                                    wall->state_texts[state]);
    collector_queue(wall->collector, sample);
}

void wall_handle_signal(void *argument, const siginfo_t *info, ucontext_t *context) {
    struct wall *wall = argument;
    struct collector *collector = wall->collector;
    if (info->si_code != SI_TIMER)
        return;
    uint32_t index = thread_table_self(collector->threads);
    struct wall_thread *thread = &wall->threads[index];
    if (thread->timer != info->si_timerid + 1)
        return;
    int64_t cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    // While it rests the ticks stay owed, and the ticker sets the timer again.
    if (thread->owed == 0 || walk_pace_is_resting(&thread->pace, cpu_ns))
        return;
    walk_pace_begin(&thread->pace);
    uint32_t stack = collector_walk_in_handler(collector, context);
    // The ticks that came during the walk belong on this stack too.
    wall_queue(wall, index, stack, THREAD_RUNNING, atomic_exchange(&thread->owed, 0));
    walk_pace_end(&thread->pace, cpu_ns, wall->interval_ns);
}
