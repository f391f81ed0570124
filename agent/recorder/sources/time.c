// The source of CPU time.
#include <string.h>

#include "agent/recorder/sources/cpu_samples.h"
#include "agent/recorder/sources/source.h"

struct time_source {
    const struct source_setup *setup;
    struct cpu_samples samples;
    struct cpu_sampler *sampler;
};

static bool is_wanted(const struct event_options *options) {
    return event_options_find(options, EVENT_CPU);
}

static void note_engine(const struct source_setup *setup, struct cpu_report report) {
    if (report.perf_errno && report.engine == CPU_ENGINE_TIMER)
        source_note(
            setup, LOG_WARN,
            "perf_events is not available (%s), so CPU timers take the samples: there are no "
            "kernel frames, and very short threads show as "
            "[unsampled]; kernel.perf_event_paranoid or a container's seccomp profile may be the "
            "cause",
            strerror(report.perf_errno));
    else if (report.perf_errno)
        source_note(
            setup, LOG_INFO,
            "no kernel frames, which need root or kernel.perf_event_paranoid=1; time in the "
            "kernel counts on the stack that entered it");
}

static void note_shortfall(const struct source_setup *setup, struct cpu_report report) {
    if (report.threads_on_timer > 0)
        source_note(
            setup, LOG_WARN,
            "%u threads got a CPU timer in place of a perf event; we take at most a quarter of "
            "`ulimit -n`",
            report.threads_on_timer);
    if (report.threads_unsampled > 0)
        source_note(
            setup, LOG_WARN,
            "%u threads could not be sampled; we take at most a quarter of `ulimit -n` and of "
            "`ulimit -i`",
            report.threads_unsampled);
}

static void *start(const struct source_setup *setup, struct error *error) {
    const struct event_options *options = setup->options;
    const struct event_request *request = event_options_find(options, EVENT_CPU);
    struct collector *collector = setup->collector;
    struct time_source *source = pages_reserve(sizeof *source);
    if (!source) {
        error_set(error, "out of memory for the CPU sampler");
        return NULL;
    }
    struct cpu_options cpu = {request->interval,
                              options->uses_timers ? CPU_ENGINE_TIMER
                              : options->all_user  ? CPU_ENGINE_PERF_USER
                                                   : CPU_ENGINE_PERF,
                              (int)options->signo};
    source->setup = setup;
    source->samples = (struct cpu_samples){
        collector, source_add_event(setup, request, "cpu", UNIT_NANOSECONDS, NULL),
        request->interval};
    source->sampler = cpu_sampler_start(&cpu, cpu_samples_consumer(&source->samples),
                                        collector->threads, &collector->scratch, error);
    if (!source->sampler) {
        pages_release(source, sizeof *source);
        return NULL;
    }
    struct cpu_report report = cpu_sampler_report(source->sampler);
    // The recorder reads events only once all sources have started.
    collector->store->events[source->samples.event].event.engine =
        report.engine == CPU_ENGINE_TIMER ? STORE_LITERAL(collector->store, "cpu timers")
                                          : STORE_LITERAL(collector->store, "perf_events");
    collector->sees_kernel = report.engine == CPU_ENGINE_PERF;
    note_engine(setup, report);
    return source;
}

static void tend(void *state, bool thorough) {
    cpu_sampler_tend(((struct time_source *)state)->sampler, thorough);
}

static bool stop(void *state) {
    struct time_source *source = state;
    bool is_clean = cpu_sampler_stop(source->sampler);
    note_shortfall(source->setup, cpu_sampler_report(source->sampler));
    if (is_clean) {
        cpu_sampler_destroy(source->sampler);
        pages_release(source, sizeof *source);
    }
    return is_clean;
}

SOURCE(time, is_wanted, start, tend, stop)
