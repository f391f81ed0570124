#include "agent/cli/outside/traces.h"

#include <string.h>

#include "agent/samples/trace_counters.h"
#include "native/base/clock.h"
#include "native/trace/pair.h"

enum {
    NOTE_LIMIT = 24
};

static void note(struct traces *traces, const char *name, const char *what, const char *reason) {
    AUTO_BUFFER struct buffer text = {0};
    buffer_printf(&text, "%.300s %s%s", name, what, reason);
    if (string_pool_end(&traces->notes) <= NOTE_LIMIT)
        string_pool_add(&traces->notes, text.data, text.size);
}

// Finds or adds. Returns TRACE_FUNCTION_LIMIT if there are too many.
static uint32_t function_of(struct traces *traces, size_t request, const char *name) {
    uint32_t id = 0;
    while (id < traces->function_count && strcmp(traces->functions[id].name, name) != 0)
        id++;
    if (id < traces->function_count)
        return id;
    if (id == TRACE_FUNCTION_LIMIT || !(traces->functions[id].name = strdup(name))) {
        note(traces, traces->requests[request]->name,
             "fits more functions than can be traced at once", "");
        return TRACE_FUNCTION_LIMIT;
    }
    traces->functions[id].request = traces->requests[request];
    traces->functions[id].is_pair = traces->patterns[request].ends;
    traces->probes.table->tallies[id].threshold_ns = traces->requests[request]->interval;
    return traces->function_count++;
}

uint32_t traces_event(struct traces *traces, uint32_t function) {
    struct traced *traced = &traces->functions[function];
    struct store *store = traces->processes->store;
    if (traced->event)
        return traced->event;
    AUTO_BUFFER struct buffer name = {0};
    buffer_printf(&name, "trace:%s", traced->name);
    return traced->event = store_add_event(
               store, (struct store_event){
                          .name = store_add_text(store, name.data, name.size),
                          .unit = UNIT_NANOSECONDS,
                          .engine = STORE_LITERAL(store, "uprobes"),
                          .interval = traced->request->interval,
                          .order = (uint32_t)(traced->request - traces->options->events.requests)});
}

bool traces_init(struct traces *traces, const struct options *options, struct processes *processes,
                 struct error *error) {
    const struct event_options *events = &options->events;
    struct error cause;
    traces->options = options;
    traces->processes = processes;
    if (!event_options_find(events, EVENT_TRACE))
        return true;
    if (!probes_init_for_others(&traces->probes, &traces->ring, &cause))
        return error_set(error,
                         "cannot trace from outside, because %.500s; `straddle run` can time "
                         "imported functions without them",
                         cause.message);
    traces_enable(traces, false);
    AUTO_BUFFER struct buffer name = {0};
    for (const struct event_request *request = events->requests;
         request < events->requests + events->count; request++) {
        if (request->kind != EVENT_TRACE)
            continue;
        size_t index = traces->count++;
        traces->requests[index] = request;
        if (!trace_pattern_init(&traces->patterns[index], request->name))
            return error_set(error, "out of memory");
        trace_pattern_name(&traces->patterns[index], &name);
        uint32_t id = traces->patterns[index].is_exact
                          ? function_of(traces, index, buffer_text(&name))
                          : TRACE_FUNCTION_LIMIT;
        if (id < TRACE_FUNCTION_LIMIT)
            traces_event(traces, id);
    }
    return true;
}

void traces_enable(struct traces *traces, bool is_on) {
    if (traces->probes.table)
        traces->probes.table->is_on = is_on;
}

static int compare_sites(const void *left, const void *right) {
    return (int)((const struct site *)left)->function - (int)((const struct site *)right)->function;
}

static void find_sites(struct traces *traces, const struct image *image, site_list *sites) {
    const struct debug_folders *folders = &traces->options->naming.debug_folders;
    found_functions found = {0};
    functions_search(&found, image, folders, traces->patterns, traces->count);
    VEC_EACH (function, &found) {
        uint32_t id = function_of(traces, function->pattern, function->name);
        struct error error;
        bool leaves = false;
        traces->has_matched[function->pattern] = true;
        if (id < TRACE_FUNCTION_LIMIT &&
            !sites_find(sites, &(struct site_file){&image->file}, function, id, &leaves, &error))
            note(traces, function->name, "has no uprobe, because ", error.message);
        else if (leaves)
            note(traces, function->name,
                 "may end in a tail call through a pointer or into another library; its time then "
                 "ends at that jump",
                 "");
    }
    functions_deinit(&found);
    for (size_t i = 0; i < traces->count; i++)
        if (traces->patterns[i].ends)
            pair_find_sites(sites, image, folders, &traces->patterns[i],
                            function_of(traces, i, traces->patterns[i].text));
    if (sites->count > 0)
        qsort(sites->items, sites->count, sizeof *sites->items, compare_sites);
}

static bool attach(struct traces *traces, struct process *process, const struct elf_file *file,
                   const struct site *sites, size_t count, struct error *error) {
    if (!probes_attach(&traces->probes, process->pid, file->path, file, sites, count,
                       &process->probes, error))
        return false;
    for (size_t i = 0; i < count; i++)
        traces->functions[sites[i].function].probed_roles |= sites[i].roles;
    return true;
}

// A probe stays with its process and file, also across exec.
void traces_attach(struct traces *traces, struct process *process, uint32_t image) {
    const struct image *source = traces->processes->images.items[image];
    if (traces->count == 0 || !source->file.path || idmap_get(&process->probed_images, image) ||
        !idmap_put(&process->probed_images, image, 1) || !VEC_RESERVE(&traces->sites, image + 1))
        return;
    site_list *sites = &traces->sites.items[image].list;
    if (!traces->sites.items[image].is_searched)
        find_sites(traces, source, sites);
    traces->sites.items[image].is_searched = true;

    // All at once if the kernel will; otherwise function by function.
    struct error error;
    if (sites->count == 0 ||
        attach(traces, process, &source->file, sites->items, sites->count, &error) ||
        getpgid(process->pid) < 0)
        return;
    for (size_t start = 0, end = 0; start < sites->count; start = end) {
        uint32_t id = sites->items[start].function;
        while (end < sites->count && sites->items[end].function == id)
            end++;
        if (!attach(traces, process, &source->file, sites->items + start, end - start, &error))
            note(traces, traces->functions[id].name, "has no uprobe, because ", error.message);
    }
}

void traces_detach(struct traces *traces, struct process *process) {
    if (traces->probes.table)
        probes_detach(&traces->probes, &process->probes, NULL);
}

static void take_gain(_Atomic int64_t *gain, _Atomic int64_t *reported, int64_t now) {
    *gain = now - *reported;
    *reported = now;
}

static void report_function(struct traces *traces, uint32_t id, struct profile *profile,
                            bool is_last) {
    struct traced *function = &traces->functions[id];
    struct store *store = traces->processes->store;
    const struct tally *now = &traces->probes.table->tallies[id];
    struct tally gain = {0};
    take_gain(&gain.calls, &function->reported.calls, now->calls);
    take_gain(&gain.total_ns, &function->reported.total_ns, now->total_ns);
    take_gain(&gain.missed_calls, &function->reported.missed_calls, now->missed_calls);
    for (size_t i = 0; i < TALLY_BUCKETS; i++)
        take_gain(&gain.buckets[i], &function->reported.buckets[i], now->buckets[i]);
    gain.entries = is_last ? MAX(now->entries - now->calls, 0) : 0;
    trace_counters_add(profile, function->name, &gain, 0);
    if (gain.missed_calls == 0 || !traces_event(traces, id))
        return;
    take_gain(&gain.missed_ns, &function->reported.missed_ns, now->missed_ns);
    store_queue(store, &(struct raw_sample){.time_ns = clock_ns(CLOCK_MONOTONIC),
                                            .stack = store->gap_stacks[GAP_RING_FULL],
                                            .count = (uint32_t)MIN(gain.missed_calls, UINT32_MAX),
                                            .event = function->event,
                                            .weight = gain.missed_ns});
}

static void explain_request(struct traces *traces, size_t request, struct buffer *text) {
    const struct trace_pattern *pattern = &traces->patterns[request];
    if (pattern->ends)
        pair_explain(text, pattern,
                     traces->functions[function_of(traces, request, pattern->text)].probed_roles);
    else if (!traces->has_matched[request])
        buffer_printf(
            text,
            "trace=%s matched nothing: no loaded library has such a symbol, or an earlier pattern "
            "took it; the function may be "
            "inlined or stripped, and a C++ or Rust name needs its namespace, or `*::` for it",
            pattern->text);
}

void traces_report(struct traces *traces, struct profile *profile, bool is_last) {
    for (uint32_t id = 0; id < traces->function_count; id++)
        report_function(traces, id, profile, is_last);
    for (uint32_t id = 1; id < string_pool_end(&traces->notes); id++)
        profile_add_note(profile, string_pool_get(&traces->notes, id));
    for (size_t request = 0; is_last && request < traces->count; request++) {
        AUTO_BUFFER struct buffer text = {0};
        explain_request(traces, request, &text);
        if (text.size > 0)
            profile_add_note(profile, buffer_text(&text));
    }
}
