// Signal context.
#include "agent/recorder/sources/trace_samples.h"

#include "agent/hotspot/code_cache.h"
#include "agent/samples/argument_label.h"

struct gate trace_samples_gate;

struct visit {
    struct trace_samples *samples;
    const ucontext_t *context;
    struct due_call call;
};

// Two threads may both add it. The profile takes events of one name for one.
uint32_t trace_samples_event(struct trace_samples *samples, uint32_t function) {
    if (!samples->functions[function].event)
        samples->functions[function].event =
            store_add_event(samples->collector->store, samples->functions[function].description);
    return samples->functions[function].event;
}

static void queue(struct trace_samples *samples, uint32_t function, uint32_t thread, uint32_t stack,
                  uint32_t count, int64_t total_ns) {
    uint32_t event = trace_samples_event(samples, function);
    if (event)
        collector_queue(samples->collector, collector_sample(samples->collector, thread, event,
                                                             stack, count, total_ns));
}

static uint64_t frame_of_name(const struct trace_samples *samples, uint32_t function) {
    return raw_frame_of_detail(samples->functions[function].name);
}

void trace_samples_missed(struct trace_samples *samples, uint32_t function, enum gap why,
                          uint32_t count, int64_t total_ns) {
    struct store *store = samples->collector->store;
    queue(samples, function, 0,
          store_push_frame(store, store->gap_stacks[why], frame_of_name(samples, function)), count,
          total_ns);
}

bool trace_samples_expect_signal(void) {
    SCOPED_GATE(const struct trace_samples, samples, &trace_samples_gate);
    return (samples && samples->table->raised != samples->table->taken) || probe_table_strays > 0;
}

static void queue_pair(struct trace_samples *samples, const struct due_call *call, uint32_t thread,
                       uint32_t stack) {
    struct collector *collector = samples->collector;
    uint32_t event = trace_samples_event(samples, (uint32_t)call->function);
    struct raw_sample sample =
        collector_sample(collector, thread, event, stack, 1, call->duration_ns);
    sample.labels = argument_label_add(collector->store, sample.labels, call->argument);
    if (event)
        collector_queue(collector, sample);
}

static void walk_from_entry(void *argument, void *memory) {
    const struct visit *visit = argument;
    struct collector *collector = visit->samples->collector;
    ucontext_t at_entry = {.uc_mcontext = visit->context->uc_mcontext};
    probe_table_rewind(&visit->call, &at_entry);
    uint32_t thread = thread_table_self(collector->threads);
    uint32_t stack = collector_walk(collector, &at_entry, memory);
    if (visit->call.is_pair)
        queue_pair(visit->samples, &visit->call, thread, stack);
    else
        queue(visit->samples, (uint32_t)visit->call.function, thread, stack, 1,
              visit->call.duration_ns);
}

void trace_samples_handle_signal(void *argument, const siginfo_t *info, ucontext_t *context) {
    struct trace_samples *samples = argument;
    struct visit visit = {samples, context};
    // After tail calls, one return ends several.
    while (probe_table_take(samples->table, context, &visit.call))
        if (!scratch_run_in_handler(&samples->collector->scratch, context, walk_from_entry, &visit))
            trace_samples_missed(samples, (uint32_t)visit.call.function, GAP_NO_SCRATCH, 1,
                                 visit.call.duration_ns);
}

void trace_samples_returned(void *argument, const struct thunk *thunk, uint32_t function,
                            int64_t duration_ns) {
    struct trace_samples *samples = argument;
    struct collector *collector = samples->collector;
    uint32_t image = thunk->image;
    uint64_t leaf =
        image ? raw_frame_of_native(image, thunk->offset) : frame_of_name(samples, function);
    uint32_t callers = collector_walk_here(collector, LEAF_CALLER);
    queue(samples, function, thread_table_self(collector->threads),
          store_push_frame(collector->store, callers, leaf), 1, duration_ns);
}

// Java code is the caller where a native method ends in a tail call. Its arguments are within its
// frame, and the interpreter's take a word each.
long trace_samples_argument_bytes_at(void *argument, uintptr_t pc) {
    enum {
        MOST_PARAMETERS = 256
    };
    const struct hotspot *vm = ((const struct trace_samples *)argument)->collector->walk.vm;
    struct code_cache cache;
    struct blob blob;
    if (!vm || !vm->is_recognised)
        return -1;
    code_cache_read(&cache, &vm->layout);
    if (code_cache_is_interpreter(&cache, pc))
        return MOST_PARAMETERS * sizeof(void *);
    bool is_known = code_cache_find_blob(&cache, &vm->layout, pc, &blob) && blob.frame_size > 0 &&
                    blob.frame_size <= THUNK_LONGEST_COPY;
    // Another blob may come to have this address.
    return is_known ? (long)MAX(blob.frame_size, MOST_PARAMETERS * sizeof(void *)) : -1;
}
