#include "agent/options/option_table.h"

#include <signal.h>
#include <string.h>
#include <strings.h>

#include "agent/options/option_value.h"
#include "native/base/clock.h"
#include "native/events/perf_names.h"

#define NOT_GIVEN (-1)
#define SHORTEST_INTERVAL_NS (100 * NS_PER_US)

enum measure {
    PERIOD,
    THRESHOLD,
    BYTES,
    COUNT
};

static const struct {
    const char *name; // NULL for kinds that the user names
    enum measure measure;
    int64_t default_interval;
} kinds[EVENT_KIND_COUNT] = {
    [EVENT_CPU] = {"cpu", PERIOD, 10 * NS_PER_MS},
    [EVENT_WALL] = {"wall", PERIOD, 50 * NS_PER_MS},
    [EVENT_OFFCPU] = {"offcpu", PERIOD, 50 * NS_PER_MS},
    [EVENT_ALLOC] = {"alloc", BYTES, 512 << 10},
    [EVENT_LOCK] = {"lock", THRESHOLD, 10 * NS_PER_US},
    [EVENT_NATIVEMEM] = {"nativemem", BYTES, 512 << 10},
    [EVENT_NATIVELOCK] = {"nativelock", THRESHOLD, 10 * NS_PER_US},
    [EVENT_TRACE] = {NULL, THRESHOLD, 0},
    [EVENT_COUNTER] = {NULL, COUNT, 0},
    [EVENT_JNI] = {"jni", COUNT, 0},
};

const struct event_request *event_options_find(const struct event_options *events,
                                               enum event_kind kind) {
    for (size_t i = 0; i < events->count; i++)
        if (events->requests[i].kind == kind)
            return &events->requests[i];
    return NULL;
}

static struct event_request *request(struct event_options *events, enum event_kind kind,
                                     const char *name, struct error *error) {
    for (size_t i = 0; i < events->count; i++)
        if (events->requests[i].kind == kind && strcmp(events->requests[i].name, name) == 0)
            return &events->requests[i];
    if (events->count == EVENT_REQUEST_LIMIT) {
        error_set(error, "at most %d events are allowed", EVENT_REQUEST_LIMIT);
        return NULL;
    }
    events->requests[events->count] = (struct event_request){kind, name, NOT_GIVEN};
    return &events->requests[events->count++];
}

static bool read_interval(struct options *options, struct event_request *event, const char *option,
                          const char *value, struct error *error) {
    enum measure measure = kinds[event->kind].measure;
    if (measure == BYTES)
        return option_value_bytes(value, &event->interval, error);
    if (measure == COUNT)
        return option_value_integer(value, 1, INT64_C(1) << 50, &event->interval, error);
    if (measure == THRESHOLD)
        return option_value_threshold(value, &event->interval, error);
    if (!option_value_interval(value, &event->interval, error))
        return false;
    if (event->interval < SHORTEST_INTERVAL_NS)
        options_warn(
            options,
            "%s=%s is raised to 100us, the shortest there is (a bare number is nanoseconds)",
            option, value);
    event->interval = MAX(event->interval, SHORTEST_INTERVAL_NS);
    return true;
}

bool event_options_add(struct options *options, const char *name, struct error *error) {
    struct event_options *events = &options->events;
    int position;
    if (option_value_choice(name, "cpu-clock|itimer|ctimer", &position, error)) {
        events->uses_timers = position > 0;
        name = "cpu";
    }
    for (enum event_kind kind = 0; kind < EVENT_KIND_COUNT; kind++)
        if (kinds[kind].name && strcasecmp(name, kinds[kind].name) == 0)
            return request(events, kind, kinds[kind].name, error);
    const struct perf_name *counter = perf_name_find(name);
    if (counter)
        return request(events, EVENT_COUNTER, counter->name, error);
    return error_set(error, "give cpu, wall, offcpu, alloc, lock, nativemem, nativelock, or a perf "
                            "event such as page-faults; to time a native function, use trace=");
}

OPTION(add_event) {
    return event_options_add(options, value, error);
}

OPTION(add_own_event) {
    struct event_request *event =
        request(&options->events, (enum event_kind)row->member, row->name, error);
    return event && (!value || read_interval(options, event, row->name, value, error));
}

OPTION(add_trace) {
    // C++ and Rust names have colons too, but in pairs.
    char *colon = strrchr(value, ':');
    bool has_threshold = colon && colon > value && colon[-1] != ':';
    int64_t threshold_ns = 0;
    if (has_threshold && !option_value_threshold(colon + 1, &threshold_ns, error))
        return false;
    if (has_threshold)
        *colon = '\0'; // in the options' own copy of the text
    struct event_request *event = request(&options->events, EVENT_TRACE, value, error);
    if (event)
        event->interval = threshold_ns;
    return event;
}

OPTION(add_thread_filter) {
    return option_add_pattern(options, row, value ? value : "", error);
}

OPTION(set_jfr_sync) {
    options->events.jfr_sync = value ? value : "default";
    return true;
}

// `interval=` is for the event that samples by time or count, or else for the first.
static struct event_request *main_event(struct event_options *events) {
    static const enum event_kind order[] = {EVENT_CPU, EVENT_COUNTER, EVENT_WALL, EVENT_OFFCPU};
    for (size_t i = 0; i < ARRAY_LEN(order); i++)
        if (event_options_find(events, order[i]))
            return (struct event_request *)event_options_find(events, order[i]);
    return &events->requests[events->requests[0].kind == EVENT_JNI];
}

static void warn_if_idle(struct options *options, bool is_set, const char *name,
                         enum event_kind kind) {
    if (is_set && !event_options_find(&options->events, kind))
        options_warn(options, "option '%s' does nothing without '%s'", name, kinds[kind].name);
}

bool event_options_finish(struct options *options, struct error *error) {
    struct event_options *events = &options->events;
    events->keeps_native_views = options->http;
    events->no_free &= !events->keeps_native_views;
    events->is_default = events->count == 0;
    if (events->count == (event_options_find(events, EVENT_JNI) ? 1 : 0))
        request(events, EVENT_CPU, "cpu", error);
    struct error cause;
    if (events->interval &&
        !read_interval(options, main_event(events), "interval", events->interval, &cause))
        return error_set(error, "bad value in interval=%.200s: %.500s", events->interval,
                         cause.message);
    for (struct event_request *event = events->requests; event < events->requests + events->count;
         event++)
        if (event->interval == NOT_GIVEN)
            event->interval = event->kind == EVENT_COUNTER
                                  ? perf_name_find(event->name)->default_period
                                  : kinds[event->kind].default_interval;
    if (options->action != ACTION_START && options->action != ACTION_RESUME)
        return true;
    if (!event_options_find(events, EVENT_ALLOC))
        warn_if_idle(options, events->live, "live", EVENT_NATIVEMEM);
    warn_if_idle(options, events->growth, "growth", EVENT_NATIVEMEM);
    warn_if_idle(options, events->wakers, "wakers", EVENT_NATIVELOCK);
    warn_if_idle(options, events->held, "held", EVENT_NATIVELOCK);
    return true;
}

OPTION(set_signal) {
    // After a slash comes async-profiler's signal for wall-clock samples.
    AUTO_FREE char *first = strndup(value, strcspn(value, "/"));
    int64_t signo;
    if (!first || !option_value_integer(first, 1, SIGRTMAX, &signo, error))
        return error_set(error, "give a signal's number");
    if (signo != SIGURG && signo != SIGPROF && signo != SIGVTALRM && signo != SIGSTKFLT &&
        signo != SIGUSR1 && signo != SIGPWR && signo != SIGWINCH && signo < SIGRTMIN)
        return error_set(error, "the process needs that signal; try %d (SIGURG) or %d (SIGWINCH)",
                         SIGURG, SIGWINCH);
    if (signo >= SIGRTMIN) {
        // These queue up in a thread that blocks them, and on overflow the kernel sends a fatal
        // SIGIO.
        options_warn(options,
                     "signal=%s is ignored: a real-time signal can overflow and end the process",
                     value);
        return true;
    }
    if (signo != SIGURG && signo != SIGWINCH)
        options_warn(options,
                     "signal=%s ends the process if the application resets its handler or calls "
                     "exec; the default cannot",
                     value);
    options->events.signo = signo;
    return true;
}

#define AT(member) offsetof(struct options, events.member)

// clang-format off
const struct option_row event_option_rows[] = {
    {"event", "NAME", add_event, 0,
     "An [event](events.md) to record. Further ones may follow by themselves: `event=cpu,alloc,lock`. `itimer` and `ctimer` are `cpu` by CPU timers alone. Default: `cpu`."},
    {"interval", "TIME", option_set_text, AT(interval),
     "The main event's interval: a time in `ns`, `us`, `ms` or `s` (a bare number is nanoseconds; at least 100 us), bytes, or a count. Default for `cpu`: `10ms`."},
    {"wall", "[TIME]", add_own_event, EVENT_WALL, "Sample all threads, running or blocked. Default: `50ms`."},
    {"offcpu", "[TIME]", add_own_event, EVENT_OFFCPU, "Sample blocked threads alone. Default: `50ms`."},
    {"filter", "[THREADS]", add_thread_filter, AT(threads), "Limit `wall` and `offcpu` to these threads, and to those added through the API: an id, a range such as `120-127`, or a name pattern. Repeatable."},
    {"alloc", "[BYTES]", add_own_event, EVENT_ALLOC, "Sample Java allocations, this far apart in `k`, `m` or `g`. Default: `512k`."},
    {"lock", "[TIME]", add_own_event, EVENT_LOCK, "Time the waits for Java locks, with a sample for each TIME waited. Default: `10us`."},
    {"nativemem", "[BYTES]", add_own_event, EVENT_NATIVEMEM, "Sample native allocations, this far apart. Default: `512k`."},
    {"live", NULL, option_set_flag, AT(live), "With `alloc` or `nativemem`, show what is still in use."},
    {"growth", NULL, option_set_flag, AT(growth), "With `nativemem`, show what raised the high-water mark."},
    {"nofree", NULL, option_set_flag, AT(no_free), "With `nativemem`, follow no frees unless `live` or `growth` needs them."},
    {"nativelock", "[TIME]", add_own_event, EVENT_NATIVELOCK, "Time the waits for native locks, with a sample for each TIME waited. Default: `10us`."},
    {"wakers", NULL, option_set_flag, AT(wakers), "With `nativelock`, add the stack that ended each wait."},
    {"held", NULL, option_set_flag, AT(held), "With `nativelock`, add the time for which contended locks were held."},
    {"trace", "FUNCTION[:TIME]", add_trace, 0, "Time the calls of a native function, and take the stacks of those of at least TIME. Repeatable."},
    {"jni", NULL, add_own_event, EVENT_JNI, "Count calls, copies, critical sections and references at the [JNI boundary](jni.md)."},
    {"jfrsync", "[SETTINGS]", set_jfr_sync, 0, "Put the JDK recorder's own events into the JFR file too. Default: `default`."},
    {"alluser", NULL, option_set_flag, AT(all_user), "Leave out kernel frames. Time in the kernel still counts, on the stack that entered it."},
    {"signal", "NUMBER", set_signal, 0, "The signal that takes samples. Default: 23, SIGURG."},
    {NULL},
};
// clang-format on

int event_options_signal(const struct event_options *options) {
    for (const struct event_request *request = options->requests;
         request < options->requests + options->count; request++)
        if (request->kind == EVENT_CPU || request->kind == EVENT_WALL ||
            request->kind == EVENT_TRACE ||
            (request->kind == EVENT_COUNTER && strcmp(request->name, "context-switches") != 0))
            return (int)options->signo;
    return 0;
}
