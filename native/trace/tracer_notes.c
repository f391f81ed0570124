// What the tracer tells the user. Notes wait for the next report, since they arise on any thread.
#include "native/trace/tracer_state.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "native/base/hash.h"
#include "native/trace/pair.h"

enum {
    NOTE_LIMIT = 24,
    MATCH_LIMIT = 1 << 16
};

static void add_note(struct tracer *tracer, enum log_level level, const char *text) {
    buffer_add_byte(&tracer->notes, '0' + level);
    buffer_add(&tracer->notes, text, strlen(text) + 1);
}

void tracer_note(struct tracer *tracer, enum log_level level, const char *format, ...) {
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    uint64_t key = hash_bytes(0, text, strlen(text));
    if (tracer->note_ids.count > NOTE_LIMIT || idmap_get(&tracer->note_ids, key) ||
        !idmap_put(&tracer->note_ids, key, 1))
        return;
    add_note(tracer, level,
             tracer->note_ids.count > NOTE_LIMIT ? "trace leaves out its further notes" : text);
}

void tracer_note_match(struct tracer *tracer, uint32_t request, const char *name) {
    uint64_t key = hash_bytes(0, name, strlen(name));
    if (tracer->matches.count == MATCH_LIMIT || idmap_get(&tracer->match_ids, key))
        return;
    struct trace_match match = {strdup(name), request};
    if (match.name && VEC_PUSH(&tracer->matches, match))
        idmap_put(&tracer->match_ids, key, 1);
    else
        free(match.name);
}

static bool is_reached(const struct tracer *tracer, const char *name) {
    for (uint32_t id = 0; id < tracer->function_count; id++)
        if (tracer->functions[id].is_reached && strcmp(tracer->functions[id].name, name) == 0)
            return true;
    return false;
}

static bool has_idle_functions_only(const struct tracer *tracer, uint32_t request) {
    bool has_any = false;
    for (uint32_t id = 0; id < tracer->function_count; id++) {
        const struct traced_function *function = &tracer->functions[id];
        if (function->request == request && function->reported.calls > 0)
            return false;
        has_any |= function->request == request && function->is_reached;
    }
    return has_any;
}

static void add_reason(const struct tracer *tracer, const char *example, struct buffer *note) {
    if (tracer->function_count == TRACE_FUNCTION_LIMIT) {
        buffer_printf(note, "at most %d functions can be traced at once", TRACE_FUNCTION_LIMIT);
        return;
    }
    bool is_method = strncmp(example, "Java_", 5) == 0 || strchr(example, '.');
    buffer_add_text(note, is_method
                              ? "a thunk needs the JVM to bind the method during a recording, "
                                "which it does before the first call"
                              : "a thunk needs an import that is safe to replace");
    buffer_printf(note, ", and %s",
                  tracer->probes.table ? "there is no uprobe" : tracer->why_no_probes.message);
}

static void note_request(struct tracer *tracer, uint32_t request) {
    const char *pattern = tracer->setup.requests[request].pattern;
    const char *example = NULL;
    size_t matched = 0;
    size_t left_out = 0;
    AUTO_BUFFER struct buffer note = {0};
    VEC_EACH (match, &tracer->matches) {
        // An earlier pattern may have taken the name.
        if (match->request != request &&
            !trace_pattern_fits_symbol(&tracer->patterns[request], match->name, &note) &&
            !trace_pattern_fits_method(&tracer->patterns[request], match->name, &note))
            continue;
        matched++;
        if (match->request == request && !is_reached(tracer, match->name) && left_out++ == 0)
            example = match->name;
    }
    note.size = 0;
    if (matched == 0) {
        buffer_printf(
            &note, "trace=%s matched nothing: %s", pattern,
            tracer->patterns[request].may_be_java
                ? "no library has the method's Java_ symbol, and the JVM bound no such "
                  "native method during the recording"
                : "no loaded library has such a symbol; the function may be inlined or "
                  "stripped, and a C++ or Rust name needs its namespace, or `*::` for it");
    } else if (left_out > 0) {
        buffer_printf(&note, "trace=%s left out %s", pattern, example);
        if (left_out > 1)
            buffer_printf(&note, " and %zu more", left_out - 1);
        buffer_add_text(&note, ": ");
        add_reason(tracer, example, &note);
    } else if (!tracer->patterns[request].is_exact && has_idle_functions_only(tracer, request)) {
        buffer_printf(&note, "trace=%s matched %zu function%s, but no call returned", pattern,
                      matched, matched == 1 ? "" : "s");
    }
    if (note.size > 0)
        add_note(tracer, LOG_WARN, buffer_text(&note));
}

static void note_pair(struct tracer *tracer, uint32_t request) {
    const struct trace_pattern *pair = &tracer->patterns[request];
    uint32_t id = tracer_function(tracer, request, pair->text);
    AUTO_BUFFER struct buffer note = {0};
    if (!tracer->probes.table)
        buffer_printf(&note, "trace=%s timed nothing, because a pair needs uprobes, and %s",
                      pair->text, tracer->why_no_probes.message);
    else if (id != NO_FUNCTION)
        pair_explain(&note, pair, tracer->functions[id].probed_roles);
    if (note.size > 0)
        add_note(tracer, LOG_WARN, buffer_text(&note));
}

void tracer_note_shortfall(struct tracer *tracer) {
    for (uint32_t request = 0; request < tracer->setup.request_count; request++)
        (tracer->patterns[request].ends ? note_pair : note_request)(tracer, request);
}

void tracer_pass_notes(struct tracer *tracer, struct trace_reader reader) {
    struct buffer *notes = &tracer->notes;
    for (size_t at = 0; !notes->failed && at < notes->size; at += strlen(notes->data + at) + 1)
        reader.note(reader.argument, (enum log_level)(notes->data[at] - '0'), notes->data + at + 1);
    notes->size = 0;
}
