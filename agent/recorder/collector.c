// Signal context.
#include "agent/recorder/collector.h"

#include <errno.h>

#include "native/base/x86_64/context_here.h"

static void run_walk(struct collector *collector, struct walk *walk, uint64_t *memory) {
    walk->trace = (struct trace){.frames = memory, .limit = collector->depth};
    walk->asgct_frames = (struct asgct_frame *)(memory + trace_capacity(collector->depth));
    walk_stack(&collector->walk, walk);
    if (walk->met_unknown_code) // perhaps a library that has only just been loaded
        wakeup_set(collector->wakeup);
}

static uint32_t store_trace(struct collector *collector, const struct trace *trace,
                            size_t skipped) {
    for (uint64_t *frame = trace->frames + skipped;
         collector->relay && frame < trace->frames + trace->count; frame++) {
        if (raw_frame_kind(*frame) != RAW_NATIVE)
            continue;
        uint32_t image = collector->relay->images[raw_frame_image(*frame)];
        *frame = image ? raw_frame_of_native(image, raw_frame_offset(*frame))
                       : raw_frame_of_gap(GAP_UNKNOWN_CODE);
    }
    return stack_table_add(store_stacks(collector->store), 0, trace->frames + skipped,
                           trace->count - skipped);
}

uint32_t collector_walk(struct collector *collector, const ucontext_t *context, void *memory) {
    struct walk walk = {.context = context};
    run_walk(collector, &walk, memory);
    return store_trace(collector, &walk.trace, 0);
}

uint32_t collector_walk_other(struct collector *collector, const struct registers *registers,
                              uintptr_t java_thread, void *memory) {
    struct walk walk = {.blocked = *registers, .thread = java_thread};
    run_walk(collector, &walk, memory);
    return store_trace(collector, &walk.trace, 0);
}

struct handler_walk {
    struct collector *collector;
    const ucontext_t *context;
    uint32_t stack;
};

static void walk_interrupted(void *argument, void *memory) {
    struct handler_walk *walk = argument;
    walk->stack = collector_walk(walk->collector, walk->context, memory);
}

uint32_t collector_walk_in_handler(struct collector *collector, const ucontext_t *context) {
    struct handler_walk walk = {collector, context, collector->store->gap_stacks[GAP_NO_SCRATCH]};
    scratch_run_in_handler(&collector->scratch, context, walk_interrupted, &walk);
    return walk.stack;
}

struct own_walk {
    struct collector *collector;
    enum collector_leaf leaf;
    bool may_fault;
    uint32_t stack;
    ucontext_t context;
};

static bool is_in_image(uint64_t frame, uint32_t image) {
    return raw_frame_kind(frame) == RAW_NATIVE && raw_frame_image(frame) == image;
}

static size_t find_leaf(const struct trace *trace, enum collector_leaf leaf) {
    for (size_t at = 0;
         leaf == LEAF_JAVA && at < trace->count && raw_frame_kind(trace->frames[at]) != RAW_GAP;
         at++)
        if (raw_frame_is_method(trace->frames[at]))
            return at;
    size_t at = 0;
    while (at + 1 < trace->count &&
           is_in_image(trace->frames[at], raw_frame_image(trace->frames[0])))
        at++;
    return at;
}

static void walk_own_stack(void *argument, void *memory) {
    struct own_walk *own = argument;
    bool outer = guard_begin(NULL);
    if (!own->may_fault)
        guard_end(false);
    struct walk walk = {.context = &own->context};
    run_walk(own->collector, &walk, memory);
    guard_end(outer);
    own->stack = store_trace(own->collector, &walk.trace, find_leaf(&walk.trace, own->leaf));
}

uint32_t collector_walk_here(struct collector *collector, enum collector_leaf leaf) {
    int saved_errno = errno;
    struct own_walk own; // not zeroed: most of it is never used
    own.collector = collector;
    own.leaf = leaf;
    own.stack = collector->store->gap_stacks[GAP_NO_SCRATCH];
    // Once we leave an alternate stack, the kernel would put a signal's frame over the one on it.
    stack_t alternate;
    own.may_fault = sigaltstack(NULL, &alternate) == 0 && !(alternate.ss_flags & SS_ONSTACK);
    // The host's handlers must not run on our stack.
    sigset_t mask;
    sigset_t before;
    sigfillset(&mask);
    if (own.may_fault) {
        sigdelset(&mask, SIGSEGV);
        sigdelset(&mask, SIGBUS);
        sigdelset(&mask, collector->signo);
    }
    pthread_sigmask(SIG_BLOCK, &mask, &before);
    if (own.may_fault && (sigismember(&before, SIGSEGV) || sigismember(&before, SIGBUS))) {
        sigaddset(&mask, collector->signo);
        pthread_sigmask(SIG_SETMASK, &mask, NULL);
    }
    context_here(&own.context);
    scratch_run(&collector->scratch, walk_own_stack, &own);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    errno = saved_errno;
    return own.stack;
}

uint32_t collector_add_kernel(struct collector *collector, uint32_t stack, uint64_t *addresses,
                              size_t count) {
    for (size_t i = 1; i < count; i++)
        addresses[i]--; // from a return address into its call
    return stack_table_add(store_stacks(collector->store), stack, addresses, count);
}

struct raw_sample collector_sample(const struct collector *collector, uint32_t thread,
                                   uint32_t event, uint32_t stack, uint32_t count, int64_t weight) {
    uint32_t labels = collector->threads->labels[thread];
    return (struct raw_sample){clock_ns(CLOCK_MONOTONIC),
                               thread,
                               stack,
                               count,
                               event,
                               labels ? labels : collector->default_labels,
                               weight};
}

static void translate(const struct relay *relay, struct store *store, struct raw_sample *sample) {
    const struct store_event *event = &store->events[sample->event].event;
    sample->thread = relay->threads[sample->thread];
    if (sample->count > 0)
        sample->labels =
            store_add_label(store, sample->labels, relay->process_key, relay->process_name);
    if (sample->address && (event->live || event->growth))
        sample->address += relay->address_salt;
}

bool collector_queue(struct collector *collector, struct raw_sample sample) {
    if (collector->relay)
        translate(collector->relay, collector->store, &sample);
    size_t waiting = store_queue(collector->store, &sample);
    if (waiting == 0 || waiting > SAMPLE_RING_CAPACITY / 8)
        wakeup_set(collector->wakeup);
    return waiting > 0;
}
