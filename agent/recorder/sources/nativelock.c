// The source of waits for native locks.
#include <dlfcn.h>
#include <string.h>

#include "agent/recorder/sources/nativelock_plain.h"
#include "agent/recorder/sources/nativelock_state.h"
#include "native/base/own_thread.h"

// So that a file that is written as the recording goes, or a checkpoint, shows a deadlock.
#define LONG_WAIT_NS (10 * NS_PER_S)

// The hooks know glibc's locks, and would go round a library that wraps them.
static bool is_glibcs(const char *function) {
    Dl_info info;
    void *target = imports_resolve(function);
    if (!target || !dladdr(target, &info))
        return true; // this glibc is older than the function
    const char *slash = strrchr(info.dli_fname, '/');
    const char *name = slash ? slash + 1 : info.dli_fname;
    return strncmp(name, "libc.so.", 8) == 0 || strncmp(name, "libpthread.so.", 14) == 0;
}

static bool add_once(const struct source_setup *setup, struct import_hook *hooks, bool *is_added) {
    bool was_added = *is_added;
    for (struct import_hook *hook = hooks; hook->name; hook++)
        if (!hook->is_wide && !is_glibcs(hook->name))
            source_note(setup, LOG_WARN,
                        "nativelock does not see %s, because a library has replaced glibc's",
                        hook->name);
        else if (!was_added)
            imports_add(hook);
    *is_added = true;
    return !was_added;
}

static void add_hooks(const struct source_setup *setup) {
    static bool has_waits;
    static bool has_releases;
    static bool has_tries;
    bool has_new = add_once(setup, nativelock_wait_hooks, &has_waits);
    if (has_new)
        plain_mutex_init();
    if (setup->options->wakers || setup->options->held)
        has_new |= add_once(setup, nativelock_release_hooks, &has_releases);
    if (setup->options->held)
        has_new |= add_once(setup, nativelock_try_hooks, &has_tries);
    if (has_new)
        registry_announce_again(setup->registry);
}

static bool is_own_thread(void) {
    return own_thread_is_current;
}

static bool is_wanted(const struct event_options *options) {
    return event_options_find(options, EVENT_NATIVELOCK);
}

static void *start(const struct source_setup *setup, struct error *error) {
    const struct event_options *options = setup->options;
    const struct event_request *request = event_options_find(options, EVENT_NATIVELOCK);
    struct store *store = setup->collector->store;
    struct nativelock *source = pages_reserve(sizeof *source);
    if (!source) {
        error_set(error, "out of memory for nativelock");
        return NULL;
    }
    source->setup = setup;
    source->collector = setup->collector;
    source->is_own_thread = is_own_thread;
    source->interval_ns = request->interval;
    source->start_ns = clock_ns(CLOCK_MONOTONIC);
    source->woken_by = raw_frame_of_detail(STORE_LITERAL(store, LOCK_WOKEN_BY));
    source->event = source_add_event(setup, request, "nativelock", UNIT_NANOSECONDS, NULL);
    source->wait_event =
        source_add_event(setup, request, "nativelock:wait", UNIT_NANOSECONDS, NULL);
    if (options->held)
        source->held_event =
            source_add_event(setup, request, "nativelock:held", UNIT_NANOSECONDS, NULL);
    // The recorder reads events only once all sources have started.
    store->events[source->event].event.lock_waits = source->wait_event;
    store->events[source->wait_event].event.lock_waits = source->wait_event;
    if (source->held_event)
        store->events[source->held_event].event.lock_waits = source->wait_event;
    _Static_assert(sizeof(struct lock_table) <= SHARED_LOCKS_SIZE, "make room for it");
    if (setup->collector->relay)
        nativelock_shared_table = (struct lock_table *)setup->collector->relay->shared->locks;
    add_hooks(setup);
    gate_open(&nativelock_gate, source);
    nativelock_mode = NATIVELOCK_WAITS | (options->wakers ? NATIVELOCK_WAKERS : 0) |
                      (options->held ? NATIVELOCK_HELD : 0);
    return source;
}

struct waiter {
    struct collector *collector;
    struct registers registers;
    uintptr_t java_thread;
    uint32_t stack;
};

static void walk_waiter(void *argument, void *memory) {
    struct waiter *waiter = argument;
    bool outer = guard_begin(NULL);
    waiter->stack =
        collector_walk_other(waiter->collector, &waiter->registers, waiter->java_thread, memory);
    guard_end(outer);
}

static uint32_t stack_of(struct collector *collector, const struct lock_slot *slot,
                         uint32_t thread) {
    if (slot->stack)
        return slot->stack;
    struct waiter waiter = {collector, slot->caller,
                            thread_table_names(collector->threads, thread).runtime_handle,
                            collector->store->gap_stacks[GAP_NO_SCRATCH]};
    scratch_run(&collector->scratch, walk_waiter, &waiter);
    return waiter.stack;
}

// Takes the time so far of the waits that have lasted `shortest_ns`. Their threads add the rest.
static void sample_ongoing(struct nativelock *source, int64_t shortest_ns) {
    struct collector *collector = source->collector;
    for (uint32_t thread = 1; thread < collector->threads->end; thread++) {
        struct lock_slot *slot = &source->slots[thread];
        int64_t since_ns = slot->since_ns;
        int64_t now_ns = clock_ns(CLOCK_MONOTONIC);
        if (!since_ns || now_ns - since_ns < MAX(shortest_ns, source->interval_ns) ||
            slot->tid != collector->threads->live_tids[thread])
            continue;
        struct lock_subject subject = slot->subject;
        uint32_t stack = stack_of(collector, slot, thread);
        // This fails if the thread has moved on, and what we read may then be torn.
        if (atomic_compare_exchange_strong(&slot->since_ns, &since_ns, now_ns))
            nativelock_queue(source, thread, subject, stack, now_ns - since_ns);
    }
}

static void tend(void *state, bool thorough) {
    struct nativelock *source = state;
    if (thorough && !source->setup->options->wakers) // a part of a wait has no waker yet
        sample_ongoing(source, LONG_WAIT_NS);
}

static void catch_up(void *state) {
    sample_ongoing(state, 0);
}

static bool stop(void *state) {
    sample_ongoing(state, 0);
    nativelock_mode = 0;
    bool is_clean = gate_close(&nativelock_gate);
    if (is_clean)
        pages_release(state, sizeof(struct nativelock));
    return is_clean;
}

SOURCE(nativelock, is_wanted, start, tend, stop, catch_up)
