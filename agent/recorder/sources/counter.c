// The source of perf events by name, but for context switches. They count in user code alone, since
// a signal raised in the kernel could cut a wait short.
#include <string.h>
#include <sys/resource.h>

#include "agent/recorder/sources/counter_state.h"

#define STUCK_HANDLER_NS (2 * NS_PER_S)
#define THREADS_SIZE (THREAD_TABLE_CAPACITY * sizeof(struct counter_thread))

static bool is_ours(const struct event_request *request) {
    return request->kind == EVENT_COUNTER && strcmp(request->name, "context-switches") != 0;
}

static bool is_wanted(const struct event_options *options) {
    for (size_t i = 0; i < options->count; i++)
        if (is_ours(&options->requests[i]))
            return true;
    return false;
}

static int open_event(struct perf_event *perf, const struct counter *counter, pid_t tid,
                      int signo) {
    struct perf_event_attr attributes = {.size = PERF_ATTR_SIZE_VER3,
                                         .type = counter->name->type,
                                         .config = counter->name->config,
                                         .sample_period = (uint64_t)counter->period,
                                         .disabled = 1,
                                         .exclude_kernel = 1,
                                         .exclude_hv = 1,
                                         .wakeup_events = 1};
    return perf_event_open_as(perf, &attributes, tid, signo);
}

static void on_thread_added(void *argument, uint32_t index, pid_t tid, bool is_new) {
    struct counters *counters = argument;
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    for (struct counter *counter = counters->items; counter < counters->items + counters->count;
         counter++) {
        struct counter_thread *thread = &counter->threads[index];
        thread->reported = 0;
        thread->perf.fd = -1;
        if (counters->open_count >= limit.rlim_cur / 4 ||
            open_event(&thread->perf, counter, tid, counters->setup->collector->signo) != 0) {
            counters->threads_unsampled += clock_ns(clock_of_thread(tid)) >= 0;
            continue;
        }
        counters->open_count++;
        thread->is_free = true;
        perf_event_enable(&thread->perf);
    }
}

static void on_thread_ended(void *argument, uint32_t index) {
    struct counters *counters = argument;
    struct collector *collector = counters->setup->collector;
    int64_t deadline = clock_ns(CLOCK_MONOTONIC) + STUCK_HANDLER_NS;
    for (struct counter *counter = counters->items; counter < counters->items + counters->count;
         counter++) {
        struct counter_thread *thread = &counter->threads[index];
        if (thread->perf.fd < 0)
            continue;
        while (!atomic_exchange(&thread->is_free, false) && clock_ns(CLOCK_MONOTONIC) < deadline)
            usleep(50);
        counter->leftover +=
            MAX(perf_event_count(&thread->perf) - thread->reported, -counter->period);
        perf_event_close(&thread->perf);
        counters->open_count--;
        int64_t count = counter->leftover / counter->period;
        if (count <= 0)
            continue;
        counter->leftover -= count * counter->period;
        collector_queue(collector, collector_sample(collector, index, counter->event,
                                                    collector->store->gap_stacks[GAP_UNSAMPLED],
                                                    (uint32_t)count, count * counter->period));
    }
}

static void destroy(struct counters *counters) {
    for (size_t i = 0; i < counters->count; i++)
        pages_release(counters->items[i].threads, THREADS_SIZE);
    pages_release(counters, sizeof *counters);
}

static bool add_counter(struct counters *counters, const struct event_request *request,
                        struct error *error) {
    // The kernel counts a fault first, and may leave it unresolved when a signal is pending. With a
    // signal at every attempt, the instruction would fault for ever.
    int64_t period = request->interval;
    if (period == 1 && strcmp(request->name, "page-faults") == 0) {
        period = 2;
        source_note(counters->setup, LOG_INFO,
                    "page-faults takes every second fault; minor-faults and major-faults can take "
                    "each");
    }
    struct counter *counter = &counters->items[counters->count++];
    *counter = (struct counter){
        perf_name_find(request->name), period,
        source_add_event(counters->setup, request, request->name, UNIT_EVENTS, "perf_events"),
        .threads = pages_reserve(THREADS_SIZE)};
    counters->setup->collector->store->events[counter->event].event.interval = period;
    if (!counter->threads)
        return error_set(error, "out of memory for %s", request->name);
    struct perf_event probe;
    int cause = open_event(&probe, counter, (pid_t)syscall(SYS_gettid), 0);
    perf_event_close(&probe);
    return cause == 0 || perf_name_explain(counter->name, cause, error);
}

static void *start(const struct source_setup *setup, struct error *error) {
    struct counters *counters = pages_reserve(sizeof *counters);
    if (!counters) {
        error_set(error, "out of memory for the perf events");
        return NULL;
    }
    counters->setup = setup;
    counters->client = (struct signal_client){counters_handle_signal, counters};
    counters->observer = (struct thread_observer){on_thread_added, on_thread_ended, counters};
    bool is_ready = true;
    for (size_t i = 0; is_ready && i < setup->options->count; i++)
        is_ready = !is_ours(&setup->options->requests[i]) ||
                   add_counter(counters, &setup->options->requests[i], error);
    if (!is_ready || !sample_signal_add(&counters->client, setup->collector->signo, error)) {
        destroy(counters);
        return NULL;
    }
    thread_table_observe(setup->collector->threads, &counters->observer);
    return counters;
}

static void tend(void *state, bool thorough) {
    sample_signal_take(((const struct counters *)state)->setup->collector->signo);
}

static bool stop(void *state) {
    struct counters *counters = state;
    thread_table_unobserve(counters->setup->collector->threads, &counters->observer);
    if (counters->threads_unsampled > 0)
        source_note(counters->setup, LOG_WARN,
                    "%u perf events of threads could not be opened, so their counts are missing; "
                    "we take at most a quarter of `ulimit -n`",
                    counters->threads_unsampled);
    if (!sample_signal_remove(&counters->client))
        return false;
    destroy(counters);
    return true;
}

SOURCE(counter, is_wanted, start, tend, stop)
