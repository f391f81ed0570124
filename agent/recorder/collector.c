// Signal context.
#include "agent/recorder/collector.h"

static void queue(struct collector *collector, uint32_t thread, uint32_t stack, uint32_t count) {
    struct raw_sample sample = {clock_ns(CLOCK_MONOTONIC), thread, stack, count};
    size_t waiting = sample_ring_push(&collector->ring, &sample);
    if (waiting == 0)
        collector->lost_to_full_ring += count;
    else if (waiting > SAMPLE_RING_CAPACITY / 8)
        wakeup_set(&collector->wakeup);
}

static void on_missed(void *argument, uint32_t thread, enum cpu_miss why, uint32_t count) {
    static const enum gap gaps[] = {[CPU_MISS_UNSAMPLED] = GAP_UNSAMPLED,
                                    [CPU_MISS_SIGNAL_BLOCKED] = GAP_SIGNAL_BLOCKED,
                                    [CPU_MISS_NO_SCRATCH] = GAP_NO_SCRATCH};
    struct collector *collector = argument;
    queue(collector, thread, collector->gap_stacks[gaps[why]], count);
}

static void on_sampled(void *argument, const struct cpu_sample *sample) {
    struct collector *collector = argument;
    uint64_t *frames = sample->scratch;
    struct walk walk = {.context = sample->context,
                        .trace = {.frames = frames, .limit = collector->depth},
                        .asgct_frames =
                            (struct asgct_frame *)(frames + trace_capacity(collector->depth))};
    walk_stack(&collector->walk, &walk);
    if (walk.met_unknown_code) // perhaps a library that has only just been loaded
        wakeup_set(&collector->wakeup);
    uint32_t stack = stack_table_add(collector->stacks, 0, frames, walk.trace.count);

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
        for (size_t i = 1; i < depth; i++)
            kernel[i]--; // from a return address into its call
        queue(collector, sample->thread, stack_table_add(collector->stacks, stack, kernel, depth),
              1);
        left--;
    }
    if (left > 0)
        queue(collector, sample->thread, stack, left);
}

static bool is_jvm_code(void *argument, uintptr_t address) {
    const struct walk_setup *setup = &((struct collector *)argument)->walk;
    struct module jvm;
    return setup->vm &&
           module_map_find(setup->modules, NULL, (uintptr_t)setup->vm->async_get_call_trace,
                           &jvm) &&
           address >= jvm.start && address < jvm.end;
}

void collector_init(struct collector *collector, const struct module_map *modules,
                    struct hotspot *vm, enum walker_choice mode, size_t depth) {
    collector->walk =
        (struct walk_setup){modules, &collector->cache, vm, mode, &collector->comparison};
    collector->depth = depth;
    collector->stacks =
        record_table_init(collector->stack_memory, sizeof collector->stack_memory, 1 << 17);
    for (enum gap gap = 0; gap < GAP_COUNT; gap++)
        collector->gap_stacks[gap] =
            stack_table_add(collector->stacks, 0, &(uint64_t){raw_frame_of_gap(gap)}, 1);
}

struct cpu_consumer collector_cpu_consumer(struct collector *collector) {
    size_t scratch_size = trace_capacity(collector->depth) * sizeof(uint64_t) +
                          (collector->depth + 1) * sizeof(struct asgct_frame);
    return (struct cpu_consumer){on_sampled, on_missed, is_jvm_code, collector, scratch_size};
}
