// The text report: a summary, the hottest stacks, and the hottest functions.
#include "agent/formats/format.h"

#include <inttypes.h>

#include "agent/profile/quality.h"

struct ranked {
    uint32_t id; // of a node, or of a label
    uint64_t count;
};

static int compare_ranked(const void *left, const void *right) {
    const struct ranked *a = left;
    const struct ranked *b = right;
    return a->count != b->count ? (a->count < b->count ? 1 : -1)
                                : (a->id > b->id) - (a->id < b->id);
}

// Sorts the list, and returns how many of its first `limit` have samples.
static size_t rank(struct ranked *list, size_t count, int64_t limit) {
    qsort(list, count, sizeof *list, compare_ranked);
    size_t shown = 0;
    while (shown < MIN(count, (size_t)limit) && list[shown].count > 0)
        shown++;
    return shown;
}

static void add_line(struct buffer *out, const char *text) {
    format_add_on_one_line(out, text, false);
    buffer_add_byte(out, '\n');
}

static void add_summary(struct buffer *out, const struct profile *profile,
                        const struct profile_event *event, const struct quality *quality) {
    buffer_printf(out, "--- Execution profile ---\n%-20s: %d ", "Process", profile->pid);
    add_line(out, profile_text(profile, profile->command));
    buffer_printf(out, "%-20s: %s every %g ms, by %s\n", "Event",
                  profile_text(profile, event->name), (double)event->interval / 1e6,
                  profile_text(profile, event->engine));
    buffer_printf(out, "%-20s: %.2f s\n", "Duration", (double)profile->duration_ns / 1e9);
    buffer_printf(out, "%-20s: %" PRIu64 "\n", "Total samples", quality->total);
    buffer_printf(out, "%-20s: %" PRIu64 " (%.2f%%)\n", "Whole stacks", quality->whole,
                  quality_percent(quality, quality->whole));
    VEC_EACH (reason, &quality->reasons)
        buffer_printf(out, "%-20s: %" PRIu64 " (%.2f%%)\n", profile_text(profile, reason->marker),
                      reason->count, quality_percent(quality, reason->count));
    VEC_EACH (note, &profile->notes) {
        buffer_add_text(out, "Note: ");
        add_line(out, profile_text(profile, *note));
    }
}

static double percent(const struct view *view, uint64_t count) {
    return 100.0 * (double)count / (double)view->nodes.items[0].total;
}

static bool add_traces(struct buffer *out, const struct view *view, uint64_t interval_ns,
                       int64_t limit) {
    AUTO_FREE struct ranked *stacks = calloc(view->nodes.count, sizeof *stacks);
    if (!stacks)
        return false;
    for (uint32_t id = 0; id < view->nodes.count; id++)
        stacks[id] = (struct ranked){id, view->nodes.items[id].self};
    for (size_t i = 0, shown = rank(stacks, view->nodes.count, limit); i < shown; i++) {
        uint64_t count = stacks[i].count;
        buffer_printf(out, "\n--- %" PRIu64 " ns (%.2f%%), %" PRIu64 " sample%s\n",
                      count * interval_ns, percent(view, count), count, count == 1 ? "" : "s");
        int depth = 0;
        for (uint32_t id = stacks[i].id; id; id = view->nodes.items[id].parent) {
            buffer_printf(out, "  [%2d] ", depth++);
            add_line(out, view_label(view, &view->nodes.items[id]));
        }
    }
    return true;
}

static bool add_flat(struct buffer *out, const struct view *view, uint64_t interval_ns,
                     int64_t limit) {
    size_t count = string_pool_end(&view->labels);
    AUTO_FREE struct ranked *functions = calloc(count, sizeof *functions);
    if (!functions)
        return false;
    VEC_EACH (node, &view->nodes)
        functions[node->label] =
            (struct ranked){node->label, functions[node->label].count + node->self};
    size_t shown = rank(functions, count, limit);
    if (shown > 0)
        buffer_add_text(
            out, "\n          ns  percent  samples  top\n  ----------  -------  -------  ---\n");
    for (size_t i = 0; i < shown; i++) {
        uint64_t samples = functions[i].count;
        buffer_printf(out, "%12" PRIu64 "  %6.2f%%  %7" PRIu64 "  ", samples * interval_ns,
                      percent(view, samples), samples);
        add_line(out, string_pool_get(&view->labels, functions[i].id));
    }
    return true;
}

bool text_render(struct buffer *out, const struct profile *profile,
                 const struct format_options *options) {
    struct view_options view_options = options->view;
    view_options.style.dotted = true;
    view_options.reverse = false;
    AUTO_VIEW struct view view = {0};
    AUTO_QUALITY struct quality quality = {0};
    if (!view_init(&view, profile, &view_options) || !quality_init(&quality, profile, view.event))
        return false;
    struct profile_event event =
        view.event ? *profile_event(profile, view.event) : (struct profile_event){0};
    add_summary(out, profile, &event, &quality);
    uint64_t interval_ns = (uint64_t)event.interval;
    return add_traces(out, &view, interval_ns, options->traces) &&
           add_flat(out, &view, interval_ns, options->flat) && !out->failed;
}
