#include "agent/http/routes.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>

#include "agent/formats/format.h"
#include "agent/http/address_book.h"
#include "agent/http/legacy.h"
#include "agent/options/option_value.h"
#include "agent/recorder/observe.h"
#include "native/base/clock.h"

#define TEXT "text/plain; charset=utf-8"
#define HTML "text/html; charset=utf-8"
#define BINARY "application/octet-stream"
#define MEMORY "nativemem,live,growth"

enum {
    DEFAULT_SECONDS = 30,
    MOST_SECONDS = 3600
};

// Each is served as /pprof/NAME if it has a legacy format, as /debug/pprof/NAME and as
// /flamegraph/NAME.
static const struct subject {
    const char *name;
    const char *options;
    const char *shown; // the event
    bool takes_recorded;
    bool (*render_legacy)(struct buffer *, const struct profile *);
    const char *title; // on the index page; NULL for another name of the same
} subjects[] = {
    {"profile", "cpu", "cpu", false, legacy_render_cpu, "CPU time"},
    {"wall", "wall", "wall", false, NULL, "Wall-clock time"},
    {"heap", MEMORY, "nativemem:live", true, legacy_render_heap, "Native memory in use"},
    {"allocs", MEMORY, "nativemem", true, NULL, "Native memory allocated"},
    {"growth", MEMORY, "nativemem:growth", true, legacy_render_growth, "Growth of native memory"},
    {"contention", "nativelock", "nativelock", true, legacy_render_contention,
     "Waits for native locks"},
    {"mutex", "nativelock", "nativelock", true},
    {"alloc", "alloc", "alloc", true, NULL, "Java allocations"},
    {"lock", "lock", "lock", true, NULL, "Waits for Java locks"},
};

enum form {
    FORM_PROTOBUF,
    FORM_LEGACY,
    FORM_FLAME_GRAPH,
    FORM_COUNT
};

static const char *const folders[FORM_COUNT] = {"/debug/pprof/", "/pprof/", "/flamegraph/"};

void http_refuse(struct http_exchange *exchange, int status, const char *message) {
    buffer_deinit(&exchange->reply);
    buffer_printf(&exchange->reply, "%s\n", message);
    exchange->status = status;
    exchange->type = TEXT;
}

// A client may shut its sending side and still wait, so only a reset or an error counts at once.
// One that has closed looks the same, and costs no more than its request asked for.
static bool has_client_gone(void *argument) {
    struct pollfd wait = {((const struct http_exchange *)argument)->fd, 0};
    return poll(&wait, 1, 0) > 0;
}

static void serve_profile(struct http_exchange *exchange, const struct subject *subject,
                          enum form form) {
    char text[16];
    int64_t seconds = DEFAULT_SECONDS;
    struct error error;
    if (http_request_parameter(&exchange->request, "seconds", text, sizeof text) &&
        !option_value_integer(text, 1, MOST_SECONDS, &seconds, &error)) {
        http_refuse(exchange, 400, "seconds must be a whole number from 1 to 3600");
        return;
    }
    exchange->type = form == FORM_FLAME_GRAPH                         ? HTML
                     : form == FORM_LEGACY && subject->takes_recorded ? TEXT
                                                                      : BINARY;
    if (exchange->request.method == HTTP_HEAD)
        return;
    AUTO_PROFILE struct profile profile = {0};
    struct observation observation = {subject->options, seconds * NS_PER_S, subject->takes_recorded,
                                      has_client_gone, exchange};
    if (!observe(&observation, &profile, &error)) {
        http_refuse(exchange, 500, error.message);
        return;
    }
    struct format_options options = {.view.event = subject->shown, .title = subject->title};
    const struct format *format = format_by_name(form == FORM_FLAME_GRAPH ? "flamegraph" : "pprof");
    exchange->reply.failed |= form == FORM_LEGACY
                                  ? !subject->render_legacy(&exchange->reply, &profile)
                                  : !format->render(&exchange->reply, &profile, &options);
}

static void serve_symbols(struct http_exchange *exchange) {
    struct buffer *out = &exchange->reply;
    if (exchange->request.method != HTTP_POST) {
        buffer_add_text(out, "num_symbols: 1\n");
        return;
    }
    const char *end = exchange->body + exchange->request.body_size;
    for (const char *at = exchange->body; at < end && out->size < 64 * (size_t)HTTP_BODY_LIMIT;) {
        char *rest;
        uint64_t address = strtoull(at, &rest, 16);
        size_t size = out->size;
        buffer_printf(out, "0x%016" PRIx64 "\t", address);
        if (rest > at && address_book_name(address, out))
            buffer_add_byte(out, '\n');
        else
            out->size = size;
        at = rest + strcspn(rest, "+") + 1;
    }
}

// The links are relative, so that they keep a token in the path.
static void serve_index(struct http_exchange *exchange, const char *way_up) {
    struct buffer *out = &exchange->reply;
    exchange->type = HTML;
    buffer_add_text(
        out, "<!DOCTYPE html><meta charset=utf-8><title>Straddle</title>"
             "<style>:root{color-scheme:light dark;font:15px/1.6 system-ui,sans-serif}"
             "body{margin:2em}td{padding-right:2em}</style><h1>Straddle</h1>"
             "<p>A flame graph records for 10 seconds, and the others for 30; change "
             "<code>seconds</code> in the URL. "
             "Memory and locks answer at once from a running recording of their event.<table>");
    for (const struct subject *subject = subjects; subject < subjects + ARRAY_LEN(subjects);
         subject++) {
        if (!subject->title)
            continue;
        buffer_printf(out, "\n<tr><td>%s<td><a href=\"%sflamegraph/%s?seconds=10\">flame graph</a>",
                      subject->title, way_up, subject->name);
        for (enum form form = 0; form <= (subject->render_legacy ? FORM_LEGACY : FORM_PROTOBUF);
             form++)
            buffer_printf(out, "<td><a href=\"%s%s%s\">%s%s</a>", way_up, folders[form] + 1,
                          subject->name, folders[form], subject->name);
    }
    buffer_add_text(out, "\n</table>\n");
}

// Whether the path ends in `folder` and `name`, before any parameters. google-pprof appends its own
// path to whatever URL it is given, so only the ending counts.
static bool ends_in(const char *target, const char *folder, const char *name) {
    const char *end = target + strlen(target);
    const char *question = strrchr(target, '?');
    if (question && !strchr(question, '/'))
        end = question;
    size_t size = strlen(folder) + strlen(name);
    return (size_t)(end - target) >= size && strncmp(end - size, folder, strlen(folder)) == 0 &&
           strncmp(end - strlen(name), name, strlen(name)) == 0;
}

static bool serve_subject(struct http_exchange *exchange, const char *target) {
    for (const struct subject *subject = subjects; subject < subjects + ARRAY_LEN(subjects);
         subject++) {
        for (enum form form = 0; form < FORM_COUNT; form++) {
            if (ends_in(target, folders[form], subject->name) &&
                (form != FORM_LEGACY || subject->render_legacy)) {
                serve_profile(exchange, subject, form);
                return true;
            }
        }
    }
    return false;
}

void http_route(struct http_exchange *exchange) {
    const char *target = exchange->request.target;
    exchange->status = HTTP_OK;
    exchange->type = TEXT;
    // To a URL with parameters google-pprof appends the CPU profile's path, whatever it names.
    char given[sizeof exchange->request.target];
    snprintf(given, sizeof given, "%.*s", (int)strcspn(target, "?"), target);
    if ((ends_in(target, "/pprof/", "profile") && serve_subject(exchange, given)) ||
        serve_subject(exchange, target))
        return;
    if (ends_in(target, "/pprof/", "symbol") || ends_in(target, "/", "symbolz"))
        serve_symbols(exchange);
    else if (ends_in(target, "/pprof/", "cmdline")) // the arguments can hold secrets
        buffer_printf(&exchange->reply, "%s\n",
                      *program_invocation_name ? program_invocation_name : "program");
    else if (ends_in(target, "/", ""))
        serve_index(exchange, ends_in(target, folders[FORM_PROTOBUF], "") ? "../../"
                              : ends_in(target, folders[FORM_LEGACY], "") ? "../"
                                                                          : "");
    else
        http_refuse(exchange, 404, "no such page; / lists them");
}
