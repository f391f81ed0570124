#include "agent/formats/html.h"

#include <inttypes.h>
#include <string.h>

#include "agent/formats/html_data.h"
#include "agent/profile/jni_report.h"
#include "agent/profile/selection.h"

enum page {
    PAGE_FLAME_GRAPH,
    PAGE_TREE,
    PAGE_DIFF
};

// From agent/viewer/embed.S.
extern const char viewer_page[], viewer_style[], viewer_script[];

static void add_member(struct buffer *out, const char *name, const char *text) {
    buffer_printf(out, ",\"%s\":", name);
    html_add_string(out, text ? text : "");
}

// Only integers are printed, because the host's locale decides how printf writes a fraction.
static void add_header(struct buffer *out, const struct profile *profile,
                       const struct format_options *options, enum page page) {
    const struct view_options *view = &options->view;
    buffer_printf(
        out,
        "{\"version\":%d,\"pid\":%d,\"startNs\":%" PRId64 ",\"durationNs\":%" PRId64
        ",\"slotNs\":%" PRId64 ",\"minWidthPpm\":%" PRId64 ",\"isDiff\":%s,\"isFiltered\":%s",
        HTML_DATA_VERSION, profile->pid, profile->start_epoch_ns, profile->duration_ns,
        profile->slot_ns, (int64_t)(options->min_width_percent * 1e4),
        page == PAGE_DIFF ? "true" : "false", selection_has_filters(view) ? "true" : "false");
    add_member(out, "title", options->title);
    add_member(out, "command", profile_text(profile, profile->command));
    add_member(out, "jvmName", profile_text(profile, profile->jvm_name));
    add_member(out, "jvmVersion", profile_text(profile, profile->jvm_version));
    buffer_add_text(out, ",\n\"notes\":[");
    VEC_EACH (note, &profile->notes) {
        buffer_add_text(out, note == profile->notes.items ? "" : ",");
        html_add_string(out, profile_text(profile, *note));
    }
    buffer_add_byte(out, ']');
}

// The keys are those of agent/viewer/state.js.
static void add_state(struct buffer *out, const struct profile *profile,
                      const struct format_options *options, enum page page) {
    const struct view_options *view = &options->view;
    uint32_t event = profile_find_event(profile, view->event);
    buffer_printf(out, ",\n\"state\":{\"view\":\"%s\"", page == PAGE_TREE ? "tree" : "flame");
    add_member(out, "event",
               event ? profile_text(profile, profile_event(profile, event)->name) : "");
    add_member(out, "reverse", view->reverse ? "1" : "");
    add_member(out, "icicle", options->inverted != view->reverse ? "1" : "");
    add_member(out, "threads", view->threads ? "1" : "");
    AUTO_BUFFER struct buffer keys = {0};
    for (size_t i = 0; i < view->label_roots.count; i++)
        buffer_printf(&keys, "%s%s", i ? "\n" : "", view->label_roots.items[i]);
    add_member(out, "by", buffer_text(&keys));
    add_member(out, "plumbing", view->vm_frames ? "1" : "");
    add_member(out, "code", view->java_only ? "java" : "");
    buffer_add_byte(out, '}');
}

static bool add_jni_report(struct buffer *out, const struct profile *profile, const bool *chosen) {
    AUTO_JNI_REPORT struct jni_report report = {0};
    if (!jni_report_init(&report, profile, chosen))
        return false;
    if (report.methods.count == 0)
        return true;
    buffer_printf(out, ",\n\"jni\":{\"total\":%" PRId64 ",\"findings\":[", report.total);
    VEC_EACH (finding, &report.findings) {
        buffer_add_text(out, finding == report.findings.items ? "" : ",");
        html_add_string(out, jni_report_text(&report, finding->text));
    }
    buffer_add_text(out, "],\"columns\":[");
    for (enum jni_measure measure = 0; measure < JNI_MEASURE_COUNT; measure++)
        buffer_printf(out, "%s{\"title\":\"%s\",\"unit\":%d}", measure ? "," : "",
                      jni_measures[measure].title, jni_report_unit(&report, measure));
    buffer_add_text(out, "],\"methods\":[");
    VEC_EACH (method, &report.methods) {
        buffer_add_text(out, method == report.methods.items ? "{\"name\":" : ",{\"name\":");
        html_add_string(out, jni_report_text(&report, method->name));
        for (enum jni_measure measure = 0; measure < JNI_MEASURE_COUNT; measure++)
            buffer_printf(out, "%s%" PRId64, measure ? "," : ",\"values\":[",
                          method->values[measure]);
        buffer_add_text(out, "]}");
    }
    buffer_add_text(out, "]}");
    return true;
}

bool *html_choose_totals(const struct profile *profile, const struct view_options *options) {
    AUTO_SELECTION struct selection selection;
    selection_init(&selection, profile, options);
    bool *chosen = calloc(profile->totals.list.count + 1, sizeof *chosen);
    for (uint32_t id = 1; chosen && id <= profile->totals.list.count; id++) {
        const struct profile_total *total = profile_total(profile, id);
        chosen[id] =
            selection_has_filters(options) ? selection_take(&selection, total) : total->count > 0;
    }
    if (!selection_is_damaged(&selection))
        return chosen;
    free(chosen);
    return NULL;
}

// Copies the page up to the next slot, and returns what follows that.
static const char *add_page_until(struct buffer *out, const char *page, const char *slot) {
    const char *found = strstr(page, slot);
    buffer_add(out, page, (size_t)(found - page));
    return found + strlen(slot);
}

static bool render(struct buffer *out, const struct profile *profile,
                   const struct format_options *options, enum page page) {
    AUTO_FREE bool *chosen = html_choose_totals(profile, &options->view);
    if (!chosen)
        return false;
    const char *rest = add_page_until(out, viewer_page, "/*STYLE*/");
    buffer_add_text(out, viewer_style);
    rest = add_page_until(out, rest, "/*DATA*/");
    add_header(out, profile, options, page);
    add_state(out, profile, options, page);
    if ((page != PAGE_DIFF && !add_jni_report(out, profile, chosen)) ||
        !html_add_tables(out, profile, chosen, &options->view.style, page == PAGE_DIFF))
        return false;
    buffer_add_byte(out, '}');
    rest = add_page_until(out, rest, "/*SCRIPT*/");
    buffer_add_text(out, viewer_script);
    buffer_add_text(out, rest);
    return !out->failed;
}

bool html_render(struct buffer *out, const struct profile *profile,
                 const struct format_options *options) {
    return render(out, profile, options, PAGE_FLAME_GRAPH);
}

bool html_render_tree(struct buffer *out, const struct profile *profile,
                      const struct format_options *options) {
    return render(out, profile, options, PAGE_TREE);
}

bool html_render_diff(struct buffer *out, const struct profile *profile,
                      const struct format_options *options) {
    return render(out, profile, options, PAGE_DIFF);
}
