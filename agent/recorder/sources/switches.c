// The source of context switches. A signal at a switch would wake the thread that has just blocked,
// so the kernel copies the stack, and a thread of ours walks the copy.
#include <poll.h>
#include <string.h>

#include "agent/recorder/sources/source.h"
#include "native/base/own_thread.h"
#include "native/events/perf_names.h"
#include "native/events/stack_ring.h"

enum {
    RING_LIMIT = 256,
    POLL_MS = 20
};

struct watched {
    uint32_t thread; // 0 while it is free
    struct stack_ring ring;
    int64_t reported; // of its count
};

struct switches {
    const struct source_setup *setup;
    const struct perf_name *name;
    int64_t period;
    uint32_t event;
    struct thread_observer observer;
    pthread_t reader;
    atomic_bool should_stop;

    // Guarded by the table's lock.
    struct watched watched[RING_LIMIT];
    uint32_t threads_unsampled;
    struct stack_sample sample;
};

struct visit {
    struct switches *switches;
    struct watched *watched;
};

static const struct event_request *find_request(const struct event_options *options) {
    for (size_t i = 0; i < options->count; i++)
        if (options->requests[i].kind == EVENT_COUNTER &&
            strcmp(options->requests[i].name, "context-switches") == 0)
            return &options->requests[i];
    return NULL;
}

static bool is_wanted(const struct event_options *options) {
    return find_request(options);
}

static void queue(const struct switches *switches, struct watched *watched, uint32_t stack,
                  int64_t count) {
    struct collector *collector = switches->setup->collector;
    if (count <= 0)
        return;
    watched->reported += count * switches->period;
    collector_queue(collector, collector_sample(collector, watched->thread, switches->event, stack,
                                                (uint32_t)count, count * switches->period));
}

static void walk_copies(void *argument, void *memory) {
    const struct visit *visit = argument;
    struct switches *switches = visit->switches;
    struct collector *collector = switches->setup->collector;
    struct stack_sample *sample = &switches->sample;
    // The count is read first, so what the ring then lacks of it was lost.
    int64_t count = perf_event_count(&visit->watched->ring.perf);
    for (int left = 64; left > 0 && stack_ring_take(&visit->watched->ring, sample); left--) {
        uint32_t stack = collector->store->gap_stacks[GAP_BAD_STACK];
        if (sample->copy.size > 0) {
            guard_enter_copy(&sample->copy);
            stack = collector_walk_other(collector, &sample->registers, 0, memory);
            guard_leave_copy(&sample->copy);
        }
        if (!switches->setup->options->all_user)
            stack = collector_add_kernel(collector, stack, sample->kernel, sample->kernel_depth);
        queue(switches, visit->watched, stack, 1);
    }
    queue(switches, visit->watched, collector->store->gap_stacks[GAP_RING_FULL],
          (count - visit->watched->reported) / switches->period);
}

// The host's handlers must not run on our stack.
static void drain(struct switches *switches, struct watched *watched) {
    sigset_t mask;
    sigset_t before;
    sigfillset(&mask);
    sigdelset(&mask, SIGSEGV);
    sigdelset(&mask, SIGBUS);
    sigdelset(&mask, switches->setup->collector->signo);
    pthread_sigmask(SIG_BLOCK, &mask, &before);
    scratch_run(&switches->setup->collector->scratch, walk_copies,
                &(struct visit){switches, watched});
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static void on_thread_added(void *argument, uint32_t index, pid_t tid, bool is_new) {
    struct switches *switches = argument;
    // The reader's own switches would each make another.
    if (own_thread_has_name(
            thread_table_names_held(switches->setup->collector->threads, index, true)->os_name))
        return;
    struct watched *watched = switches->watched;
    while (watched < switches->watched + RING_LIMIT && watched->thread)
        watched++;
    if (watched < switches->watched + RING_LIMIT &&
        stack_ring_open(&watched->ring, switches->name->type, switches->name->config,
                        switches->period, tid) == 0)
        *watched = (struct watched){index, watched->ring};
    else
        switches->threads_unsampled += clock_ns(clock_of_thread(tid)) >= 0;
}

// This may be the ending thread itself, on which the kernel does the reads, whatever its signal
// mask.
static void on_thread_ended(void *argument, uint32_t index) {
    struct switches *switches = argument;
    for (struct watched *watched = switches->watched; watched < switches->watched + RING_LIMIT;
         watched++) {
        if (watched->thread != index)
            continue;
        drain(switches, watched);
        stack_ring_close(&watched->ring);
        watched->thread = 0;
    }
}

// Returns how many descriptors to wait for.
static nfds_t drain_all(struct switches *switches, struct pollfd *waits) {
    nfds_t count = 0;
    bool outer = guard_begin(NULL);
    for (struct watched *watched = switches->watched; watched < switches->watched + RING_LIMIT;
         watched++) {
        SCOPED_LOCK(&switches->setup->collector->threads->lock);
        if (!watched->thread)
            continue;
        if (watched->ring.pages->data_tail !=
            __atomic_load_n(&watched->ring.pages->data_head, __ATOMIC_ACQUIRE))
            drain(switches, watched);
        waits[count++] = (struct pollfd){watched->ring.perf.fd, POLLIN};
    }
    guard_end(outer);
    return count;
}

static void run_reader(void *argument) {
    struct switches *switches = argument;
    struct pollfd waits[RING_LIMIT];
    while (!switches->should_stop) {
        nfds_t count = drain_all(switches, waits);
        int64_t before_ns = clock_ns(CLOCK_MONOTONIC);
        poll(waits, count, POLL_MS);
        // An ended thread's descriptor is always ready, and so may be one that the host took over.
        if (clock_ns(CLOCK_MONOTONIC) - before_ns < 100 * NS_PER_US)
            usleep(100);
    }
}

static void *start(const struct source_setup *setup, struct error *error) {
    const struct event_request *request = find_request(setup->options);
    const struct perf_name *name = perf_name_find(request->name);
    struct stack_ring probe;
    int cause = stack_ring_open(&probe, name->type, name->config, request->interval,
                                (pid_t)syscall(SYS_gettid));
    stack_ring_close(&probe);
    struct switches *switches = cause == 0 ? calloc(1, sizeof *switches) : NULL;
    if (!switches) {
        cause ? perf_name_explain(name, cause, error)
              : error_set(error, "out of memory for %s", name->name);
        return NULL;
    }
    switches->setup = setup;
    switches->name = name;
    switches->period = request->interval;
    switches->event = source_add_event(setup, request, name->name, UNIT_EVENTS, "perf_events");
    switches->observer = (struct thread_observer){on_thread_added, on_thread_ended, switches};
    if (!own_thread_start(&switches->reader, "straddle-switch",
                          event_options_signal(setup->options), run_reader, switches, error)) {
        free(switches);
        return NULL;
    }
    thread_table_observe(setup->collector->threads, &switches->observer);
    return switches;
}

static bool stop(void *state) {
    struct switches *switches = state;
    switches->should_stop = true;
    pthread_join(switches->reader, NULL);
    bool outer = guard_begin(NULL);
    thread_table_unobserve(switches->setup->collector->threads, &switches->observer);
    guard_end(outer);
    if (switches->threads_unsampled > 0)
        source_note(switches->setup, LOG_WARN,
                    "the context switches of %u threads are missing; we follow at most %d, each "
                    "with 516 kB of locked memory",
                    switches->threads_unsampled, RING_LIMIT);
    free(switches);
    return true;
}

SOURCE(switches, is_wanted, start, NULL, stop)
