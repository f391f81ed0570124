#include "native/trace/tracer_state.h"

#include <errno.h>
#include <string.h>

#include "native/base/clock.h"
#include "native/base/own_thread.h"
#include "native/base/pages.h"
#include "native/hooks/imports.h"
#include "native/hooks/loader_hook.h"
#include "native/trace/removals.h"

// How long a thread may take to handle its signal before we think it blocked.
#define LONGEST_DELIVERY_NS (5 * NS_PER_S)

// The loader's hooks and the runtime call us with no argument of ours.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct tracer *_Atomic running;
static struct tracer *_Atomic probing; // the same, until its probes are queued for removal

uint32_t tracer_function(struct tracer *tracer, uint32_t request, const char *name) {
    for (uint32_t id = 0; id < tracer->function_count; id++)
        if (strcmp(tracer->functions[id].name, name) == 0)
            return id;
    uint32_t id = tracer->function_count;
    if (id == TRACE_FUNCTION_LIMIT || !(tracer->functions[id].name = strdup(name)))
        return NO_FUNCTION;
    tracer->functions[id].request = request;
    tracer->client.tallies[id].threshold_ns = tracer->setup.requests[request].threshold_ns;
    if (tracer->probes.table)
        tracer->probes.table->tallies[id].threshold_ns = tracer->client.tallies[id].threshold_ns;
    return tracer->function_count++;
}

void tracer_declare(struct tracer *tracer, uint32_t id, const char *engine) {
    struct traced_function *function = &tracer->functions[id];
    if (!function->is_declared)
        tracer->setup.declare(tracer->setup.argument, id, function->name, function->request,
                              engine);
    function->is_declared = true;
}

static void on_library(const struct dl_phdr_info *info) {
    if (!running)
        return;
    SCOPED_OWN_THREAD;
    SCOPED_LOCK(&lock);
    struct tracer *tracer = running;
    if (!tracer)
        return;
    bool outer = guard_begin(NULL);
    thunks_forget_callers();
    tracer_take_library(tracer, info);
    tracer_take_imports(tracer, info);
    guard_end(outer);
}

static void **forward_of(void *target) {
    struct thunk *thunk = thunk_at(target);
    return thunk ? &thunk->forward : NULL;
}

void *tracer_bind(const char *method, void *address, int32_t argument_bytes) {
    SCOPED_OWN_THREAD;
    SCOPED_LOCK(&lock);
    return running ? tracer_take_binding(running, method, address, argument_bytes) : address;
}

bool tracer_is_running(void) {
    return running;
}

static bool is_own_call(void) {
    return own_thread_is_current;
}

static void idle_thunks(void) {
    for (size_t i = 0; i < thunks_count(); i++)
        thunks[i].function = 0;
}

// The parent's tracer is left as it is. Its table is not mapped here, and no signal is pending.
static void after_fork_in_child(void) {
    int saved_errno = errno;
    pthread_mutex_init(&lock, NULL);
    running = probing = NULL;
    idle_thunks();
    probe_handle_close_all();
    removals_forget();
    probe_table_strays = 0;
    errno = saved_errno;
}

static void watch_forks(void) {
    pthread_atfork(NULL, NULL, after_fork_in_child);
}

static void drop_unloaded(bool only_stale) {
    SCOPED_LOCK(&lock);
    struct tracer *tracer = probing;
    for (size_t i = tracer ? tracer->libraries.count : 0; i-- > 0;) {
        struct traced_library *library = &tracer->libraries.items[i];
        struct module now;
        bool is_loaded =
            module_map_find(tracer->client.modules, NULL, library->module.start, &now) &&
            now.stamp == library->module.stamp;
        if (!is_loaded && (!only_stale || file_mark_is_stale(&library->file)))
            tracer_drop_library(tracer, library);
    }
}

// The kernel would put the probes of a file's old contents into the new ones.
static void before_load(void) {
    if (own_thread_is_current || (!probing && removals_count() == 0))
        return;
    SCOPED_OWN_THREAD;
    drop_unloaded(true);
    removals_finish_stale();
}

struct tracer *tracer_create(const struct tracer_setup *setup) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    struct tracer *tracer = pages_reserve(sizeof *tracer);
    if (!tracer)
        return NULL;
    tracer->setup = *setup;
    tracer->patterns = calloc(setup->request_count, sizeof *tracer->patterns);
    bool is_ready = tracer->patterns;
    for (size_t i = 0; is_ready && i < setup->request_count; i++)
        is_ready = trace_pattern_init(&tracer->patterns[i], setup->requests[i].pattern);
    if (!is_ready) {
        tracer_destroy(tracer);
        return NULL;
    }
    tracer->client.modules = registry_map(setup->registry);
    tracer->client.is_own_call = is_own_call;
    tracer->client.returned = setup->returned;
    tracer->client.argument_bytes_at = setup->argument_bytes_at;
    tracer->client.argument = setup->argument;
    if (probes_init(&tracer->probes, setup->signo, &tracer->why_no_probes)) {
        tracer->probes.table->own_stacks = setup->own_stacks;
        tracer->probes.table->own_stacks_size = setup->own_stacks_size;
    } else {
        tracer_note(tracer, LOG_INFO,
                    "trace times only the calls that go through an import table or a JNI binding, "
                    "because %s",
                    tracer->why_no_probes.message);
    }
    return tracer;
}

struct probe_table *tracer_probe_table(const struct tracer *tracer) {
    return tracer->probes.table;
}

// So that each has its event, in its place, although its library comes later or never.
static void add_exact_names(struct tracer *tracer, bool declares) {
    AUTO_BUFFER struct buffer name = {0};
    for (uint32_t request = 0; request < tracer->setup.request_count; request++) {
        if (!tracer->patterns[request].is_exact)
            continue;
        trace_pattern_name(&tracer->patterns[request], &name);
        uint32_t id = tracer_function(tracer, request, buffer_text(&name));
        if (declares && id != NO_FUNCTION)
            tracer_declare(tracer, id, tracer->probes.table ? "uprobes" : "thunks");
    }
}

void tracer_start(struct tracer *tracer) {
    static const struct import_layer layer = {on_library, forward_of};
    add_exact_names(tracer, false);
    gate_open(&thunk_gate, &tracer->client);
    running = probing = tracer;
    loader_hook_before_load(before_load);
    imports_set_layer(&layer);
    registry_announce_again(tracer->setup.registry);
    removals_start(tracer->setup.signo, NULL);
    SCOPED_LOCK(&lock);
    tracer->has_started = true;
    tracer_retake_bindings(tracer);
    add_exact_names(tracer, true);
}

void tracer_tend(struct tracer *tracer) {
    drop_unloaded(false);
    removals_start(tracer->setup.signo, NULL);
}

static void take_gain(_Atomic int64_t *gain, _Atomic int64_t *reported, int64_t now) {
    *gain = now - *reported;
    *reported = now;
}

static void report_function(struct tracer *tracer, uint32_t id, struct trace_reader reader) {
    static const struct tally none;
    struct traced_function *function = &tracer->functions[id];
    const struct tally *own = &tracer->client.tallies[id];
    const struct tally *probed = tracer->probes.table ? &tracer->probes.table->tallies[id] : &none;
    struct trace_gain gain = {id, function->name};
#define TAKE(member)                                                                               \
    take_gain(&gain.tally.member, &function->reported.member, own->member + probed->member)
    TAKE(calls);
    TAKE(total_ns);
    TAKE(missed_calls);
    if (gain.tally.missed_calls > 0)
        TAKE(missed_ns);
    for (size_t i = 0; i < TALLY_BUCKETS; i++)
        TAKE(buckets[i]);
#undef TAKE
    if (tracer->is_halted)
        gain.tally.entries = MAX(own->entries + probed->entries - function->reported.calls, 0);
    gain.untimed = tracer->client.untimed[id] - function->reported_untimed;
    function->reported_untimed += gain.untimed;
    if (gain.untimed > 0)
        tracer_note(
            tracer, LOG_WARN,
            "some calls of %s are counted as `untimed`: their caller has no unwind data, or "
            "a frame of more than %d KiB, so a thunk cannot pass its arguments on",
            function->name, THUNK_LONGEST_COPY >> 10);
    reader.gained(reader.argument, &gain);
}

void tracer_report(struct tracer *tracer, struct trace_reader reader) {
    SCOPED_LOCK(&lock);
    struct probe_table *table = tracer->probes.table;
    if (table && table->raised != table->taken)
        probe_table_give_up(
            table, tracer->is_halted ? INT64_MAX : clock_ns(CLOCK_MONOTONIC) - LONGEST_DELIVERY_NS);
    for (uint32_t id = 0; id < tracer->function_count; id++)
        if (tracer->functions[id].is_reached)
            report_function(tracer, id, reader);
    tracer_pass_notes(tracer, reader);
    if (tracer->is_halted) {
        tracer_note_shortfall(tracer);
        tracer_pass_notes(tracer, reader);
    }
}

bool tracer_halt(struct tracer *tracer) {
    {
        SCOPED_LOCK(&lock);
        running = NULL;
        tracer->is_halted = true;
        idle_thunks();
    }
    probes_halt(&tracer->probes);
    // The last signals are on their way.
    const struct probe_table *table = tracer->probes.table;
    for (int waits = 0; table && table->raised != table->taken && waits < 50; waits++)
        usleep(200);
    return gate_close(&thunk_gate);
}

static void drop_all(struct tracer *tracer) {
    SCOPED_LOCK(&lock);
    while (tracer->libraries.count > 0)
        tracer_drop_library(tracer, &tracer->libraries.items[tracer->libraries.count - 1]);
    probing = NULL;
}

void tracer_destroy(struct tracer *tracer) {
    drop_all(tracer);
    probes_deinit(&tracer->probes);
    for (size_t i = 0; tracer->patterns && i < tracer->setup.request_count; i++)
        trace_pattern_deinit(&tracer->patterns[i]);
    for (uint32_t id = 0; id < tracer->function_count; id++)
        free(tracer->functions[id].name);
    VEC_EACH (match, &tracer->matches)
        free(match->name);
    free(tracer->patterns);
    VEC_DEINIT(&tracer->libraries);
    VEC_DEINIT(&tracer->matches);
    idmap_deinit(&tracer->barren);
    idmap_deinit(&tracer->match_ids);
    idmap_deinit(&tracer->note_ids);
    buffer_deinit(&tracer->notes);
    pages_release(tracer, sizeof *tracer);
}
