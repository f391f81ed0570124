// The source of timed calls: an event `trace:NAME` for each function, and its exact counters.
#include <string.h>

#include "agent/hotspot/native_binds.h"
#include "agent/recorder/sources/source.h"
#include "agent/recorder/sources/trace_samples.h"
#include "agent/samples/trace_counters.h"
#include "native/events/sample_signal.h"

struct trace_source {
    struct trace_samples samples; // first: the tracer has one argument for us and for these
    const struct source_setup *setup;
    const struct event_request *events[EVENT_REQUEST_LIMIT];
    struct trace_request requests[EVENT_REQUEST_LIMIT];
    struct signal_client client;
    struct tracer *tracer;
};

static bool is_wanted(const struct event_options *options) {
    return event_options_find(options, EVENT_TRACE);
}

static void declare(void *argument, uint32_t function, const char *name, size_t request,
                    const char *engine) {
    struct trace_source *source = argument;
    const struct event_request *asked = source->events[request];
    struct store *store = source->samples.collector->store;
    AUTO_BUFFER struct buffer event = {0};
    buffer_printf(&event, "trace:%s", name);
    source->samples.functions[function].name = store_add_text(store, name, strlen(name));
    source->samples.functions[function].description =
        (struct store_event){.name = store_add_text(store, buffer_text(&event), event.size),
                             .unit = UNIT_NANOSECONDS,
                             .engine = store_add_text(store, engine, strlen(engine)),
                             .interval = asked->interval,
                             .order = (uint32_t)(asked - source->setup->options->requests)};
    if (!strchr(asked->name, '*') || strstr(asked->name, ".."))
        trace_samples_event(&source->samples, function);
}

static void on_gain(void *argument, const struct trace_gain *gain) {
    struct trace_source *source = argument;
    struct profile *profile = source->setup->profile;
    const struct tally *tally = &gain->tally;
    trace_counters_add(profile, gain->name, tally, gain->untimed);
    if (tally->missed_calls > 0)
        trace_samples_missed(&source->samples, gain->function, GAP_SIGNAL_BLOCKED,
                             (uint32_t)MIN(tally->missed_calls, UINT32_MAX), tally->missed_ns);
}

static void on_note(void *argument, enum log_level level, const char *text) {
    source_note(((struct trace_source *)argument)->setup, level, "%s", text);
}

static void report(struct trace_source *source) {
    tracer_report(source->tracer, (struct trace_reader){on_gain, on_note, source});
}

static struct trace_source *create(const struct source_setup *setup) {
    struct trace_source *source = calloc(1, sizeof *source);
    if (!source)
        return NULL;
    struct collector *collector = setup->collector;
    struct tracer_setup tracing = {.requests = source->requests,
                                   .registry = setup->registry,
                                   .signo = collector->signo,
                                   .own_stacks = (uintptr_t)collector->scratch.slots,
                                   .own_stacks_size = SCRATCH_SLOTS * collector->scratch.slot_size,
                                   .declare = declare,
                                   .returned = trace_samples_returned,
                                   .argument_bytes_at = trace_samples_argument_bytes_at,
                                   .argument = source};
    for (size_t i = 0; i < setup->options->count; i++) {
        const struct event_request *event = &setup->options->requests[i];
        if (event->kind != EVENT_TRACE)
            continue;
        source->events[tracing.request_count] = event;
        source->requests[tracing.request_count++] =
            (struct trace_request){event->name, event->interval};
    }
    source->setup = setup;
    source->samples.collector = collector;
    source->client = (struct signal_client){trace_samples_handle_signal, &source->samples};
    if ((source->tracer = tracer_create(&tracing)))
        return source;
    free(source);
    return NULL;
}

static void *start(const struct source_setup *setup, struct error *error) {
    static const struct bind_listener binds = {tracer_is_running, tracer_bind};
    struct trace_source *source = create(setup);
    if (!source) {
        error_set(error, "out of memory for the tracer");
        return NULL;
    }
    if ((source->samples.table = tracer_probe_table(source->tracer))) {
        if (!sample_signal_add(&source->client, setup->collector->signo, error)) {
            tracer_halt(source->tracer);
            tracer_destroy(source->tracer);
            free(source);
            return NULL;
        }
        gate_open(&trace_samples_gate, &source->samples);
        sample_signal_clients.expects_kernel_signal = trace_samples_expect_signal;
    }
    if (setup->jvm && !native_binds_listen(setup->jvm, &binds))
        source_note(setup, LOG_WARN,
                    "the JVM does not tell how it binds native methods, so only uprobes can time "
                    "them");
    tracer_start(source->tracer);
    report(source);
    return source;
}

static void tend(void *state, bool thorough) {
    struct trace_source *source = state;
    if (source->samples.table)
        sample_signal_take(source->setup->collector->signo);
    tracer_tend(source->tracer);
    if (thorough)
        report(source);
}

static bool stop(void *state) {
    struct trace_source *source = state;
    bool is_clean = tracer_halt(source->tracer);
    is_clean &= gate_close(&trace_samples_gate);
    is_clean &= sample_signal_remove(&source->client);
    report(source);
    if (is_clean) {
        tracer_destroy(source->tracer);
        free(source);
    }
    return is_clean;
}

SOURCE(trace, is_wanted, start, tend, stop)
