// Signal context.
#include "agent/recorder/sources/cpu_samples.h"

static void queue(const struct cpu_samples *samples, uint32_t thread, uint32_t stack,
                  uint32_t count) {
    collector_queue(samples->collector,
                    collector_sample(samples->collector, thread, samples->event, stack, count,
                                     count * samples->interval_ns));
}

static void on_missed(void *argument, uint32_t thread, enum cpu_miss why, uint32_t count) {
    static const enum gap gaps[] = {[CPU_MISS_UNSAMPLED] = GAP_UNSAMPLED,
                                    [CPU_MISS_SIGNAL_BLOCKED] = GAP_SIGNAL_BLOCKED,
                                    [CPU_MISS_NO_SCRATCH] = GAP_NO_SCRATCH};
    const struct cpu_samples *samples = argument;
    queue(samples, thread, samples->collector->store->gap_stacks[gaps[why]], count);
}

static void on_sampled(void *argument, const struct cpu_sample *sample) {
    const struct cpu_samples *samples = argument;
    uint32_t stack = collector_walk(samples->collector, sample->context, sample->scratch);

    // A long system call falls due several times, each with its own kernel stack, before its
    // signal.
    uint32_t left = sample->count;
    uint64_t kernel[128];
    size_t depth;
    for (uint32_t taken = 0; taken < sample->count &&
                             perf_event_take_stack(sample->perf, kernel, ARRAY_LEN(kernel), &depth);
         taken++) {
        if (depth == 0)
            continue;
        queue(samples, sample->thread,
              collector_add_kernel(samples->collector, stack, kernel, depth), 1);
        left--;
    }
    if (left > 0)
        queue(samples, sample->thread, stack, left);
}

static bool is_jvm_code(void *argument, uintptr_t address) {
    const struct walk_setup *setup = &((const struct cpu_samples *)argument)->collector->walk;
    struct module jvm;
    return setup->vm &&
           module_map_find(setup->modules, NULL, (uintptr_t)setup->vm->async_get_call_trace,
                           &jvm) &&
           address >= jvm.start && address < jvm.end;
}

struct cpu_consumer cpu_samples_consumer(struct cpu_samples *samples) {
    return (struct cpu_consumer){on_sampled, on_missed, is_jvm_code, samples};
}
