// The flame graph page: the viewer's files with the profile inside as JSON. docs/outputs.md
// describes the data.
#include "agent/formats/format.h"

#include <inttypes.h>
#include <string.h>

#include "agent/profile/quality.h"
#include "native/base/utf8.h"

enum {
    HTML_DATA_VERSION = 1
};

// From agent/viewer/embed.S.
extern const char viewer_page[], viewer_style[], viewer_script[];

// With `<` escaped, no text can end the script element that holds the data.
static void add_string(struct buffer *out, const char *text) {
    AUTO_BUFFER struct buffer valid = {0};
    utf8_add_valid(&valid, text, strlen(text));
    buffer_add_byte(out, '"');
    for (const unsigned char *at = (const unsigned char *)buffer_text(&valid); *at; at++) {
        if (*at < ' ' || strchr("\"\\<", *at))
            buffer_printf(out, "\\u%04x", *at);
        else
            buffer_add_byte(out, *at);
    }
    buffer_add_byte(out, '"');
    out->failed |= valid.failed;
}

static void add_member(struct buffer *out, const char *name, const char *text) {
    buffer_printf(out, ",\"%s\":", name);
    add_string(out, text);
}

// Only integers are printed, because the host's locale decides how printf writes a fraction.
static void add_header(struct buffer *out, const struct profile *profile,
                       const struct format_options *options) {
    struct profile_event event =
        profile->events.count ? *profile_event(profile, 1) : (struct profile_event){0};
    buffer_printf(out,
                  "{\"version\":%d,\"pid\":%d,\"startMs\":%" PRId64 ",\"durationMs\":%" PRId64
                  ",\"intervalNs\":%" PRId64,
                  HTML_DATA_VERSION, profile->pid, profile->start_epoch_ns / 1000000,
                  profile->duration_ns / 1000000, event.interval);
    buffer_printf(out, ",\"minWidthPpm\":%" PRId64 ",\"icicle\":%s",
                  (int64_t)(options->min_width_percent * 1e4),
                  options->inverted != options->view.reverse ? "true" : "false");
    add_member(out, "title", options->title ? options->title : "CPU profile");
    add_member(out, "command", profile_text(profile, profile->command));
    add_member(out, "jvm", profile_text(profile, profile->jvm_version));
    add_member(out, "event", profile_text(profile, event.name));
    add_member(out, "engine", profile_text(profile, event.engine));
    buffer_add_text(out, ",\"notes\":[");
    VEC_EACH (note, &profile->notes) {
        buffer_add_text(out, note == profile->notes.items ? "" : ",");
        add_string(out, profile_text(profile, *note));
    }
    buffer_add_byte(out, ']');
}

static void add_quality(struct buffer *out, const struct profile *profile,
                        const struct quality *quality) {
    buffer_printf(out, ",\"samples\":%" PRIu64 ",\"whole\":%" PRIu64 ",\"reasons\":[",
                  quality->total, quality->whole);
    VEC_EACH (reason, &quality->reasons) {
        buffer_add_text(out, reason == quality->reasons.items ? "[" : ",[");
        add_string(out, profile_text(profile, reason->marker));
        buffer_printf(out, ",%" PRIu64 "]", reason->count);
    }
    buffer_add_byte(out, ']');
}

static void add_tree(struct buffer *out, const struct view *view) {
    buffer_add_text(
        out, ",\"kinds\":[\"interpreted\",\"c1\",\"c2\",\"inlined\",\"java\","
             "\"native\",\"native\",\"jvm\",\"stub\",\"kernel\",\"marker\",\"thread\",\"thread\"]");
    _Static_assert(FRAME_KIND_COUNT == 13, "name the new kind above");
    buffer_add_text(out, ",\n\"labels\":[\"all\"");
    for (uint32_t id = 1; id < string_pool_end(&view->labels); id++) {
        buffer_add_byte(out, ',');
        add_string(out, string_pool_get(&view->labels, id));
    }
    buffer_add_text(out, "],\n\"nodes\":[");
    for (uint32_t id = 1; id < view->nodes.count; id++) {
        const struct view_node *node = &view->nodes.items[id];
        buffer_printf(out, "%s%u,%u,%d,%" PRIu64, id > 1 ? "," : "", id - node->parent, node->label,
                      node->kind, node->self);
    }
    buffer_add_text(out, "]}");
}

// Copies the page up to the next slot, and returns what follows that.
static const char *add_page_until(struct buffer *out, const char *page, const char *slot) {
    const char *found = strstr(page, slot);
    buffer_add(out, page, (size_t)(found - page));
    return found + strlen(slot);
}

bool html_render(struct buffer *out, const struct profile *profile,
                 const struct format_options *options) {
    AUTO_VIEW struct view view = {0};
    AUTO_QUALITY struct quality quality = {0};
    if (!view_init(&view, profile, &options->view) || !quality_init(&quality, profile, view.event))
        return false;
    const char *page = add_page_until(out, viewer_page, "/*STYLE*/");
    buffer_add_text(out, viewer_style);
    page = add_page_until(out, page, "/*DATA*/");
    add_header(out, profile, options);
    add_quality(out, profile, &quality);
    add_tree(out, &view);
    page = add_page_until(out, page, "/*SCRIPT*/");
    buffer_add_text(out, viewer_script);
    buffer_add_text(out, page);
    return !out->failed;
}
