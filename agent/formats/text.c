// The text report. For each event: a summary, the hottest stacks and the hottest functions. Then
// the counters.
#include "agent/formats/text.h"

#include <inttypes.h>
#include <string.h>

#include "agent/formats/number.h"
#include "agent/profile/quality.h"
#include "agent/profile/ranking.h"

struct section {
    struct view view;
    const char *unit;
    int64_t runs;
    int64_t weight_runs;
};

static void add_header(struct buffer *out, const struct profile *profile) {
    buffer_add_text(out, "--- Execution profile ---\n");
    if (profile->pid || profile->command) {
        buffer_printf(out, "%-20s: ", "Process");
        if (profile->pid)
            buffer_printf(out, "%d ", profile->pid);
        format_add_line(out, profile_text(profile, profile->command));
    }
    if (profile->duration_ns)
        buffer_printf(out, "%-20s: %s s\n", "Duration",
                      number_fixed((double)profile->duration_ns / 1e9, 2).text);
    if (profile_runs(profile) > 1)
        buffer_printf(out, "%-20s: %" PRId64 " runs\n", "Mean of", profile_runs(profile));
    VEC_EACH (note, &profile->notes) {
        buffer_add_text(out, "Note: ");
        format_add_line(out, profile_text(profile, *note));
    }
}

static void add_event_line(struct buffer *out, const struct profile *profile,
                           const struct profile_event *event) {
    const char *name = profile_text(profile, event->name);
    // A mean divides the interval too.
    double interval = (double)event->interval * (double)profile_runs(profile) /
                      (double)number_weight_runs(profile, event->unit);
    bool is_threshold =
        event->unit == UNIT_NANOSECONDS && (strstr(name, "lock") || strncmp(name, "trace", 5) == 0);
    buffer_printf(out, "%-20s: ", "Event");
    format_add_on_one_line(out, name, false);
    if (interval > 0 && is_threshold)
        buffer_printf(out, " of %s or more", number_amount(interval, event->unit).text);
    else if (interval > 0 && event->unit == UNIT_NANOSECONDS)
        buffer_printf(out, " every %s ms", number_short(interval / 1e6).text);
    else if (interval > 0)
        buffer_printf(out, " every %s", number_amount(interval, event->unit).text);
    buffer_add_text(out, event->engine ? ", by " : "");
    format_add_line(out, profile_text(profile, event->engine));
}

static void add_share(struct buffer *out, const char *name, uint64_t count,
                      const struct quality *quality, int64_t runs) {
    size_t start = out->size;
    format_add_on_one_line(out, name, false);
    buffer_printf(out, "%*s: %s (%s%%)\n", (int)(20 - MIN(out->size - start, 20U)), "",
                  number_per_run(count, runs).text,
                  number_fixed(quality_percent(quality, count), 2).text);
}

static bool add_summary(struct buffer *out, const struct profile *profile,
                        const struct section *section) {
    AUTO_QUALITY struct quality quality = {0};
    if (!quality_init(&quality, profile, section->view.event))
        return false;
    const struct view_node *root = section->view.nodes.items;
    struct profile_event event = number_event(profile, section->view.event);
    if (section->view.event)
        add_event_line(out, profile, &event);
    if (event.unit != UNIT_EVENTS)
        buffer_printf(out, "%-20s: %s\n", event.unit == UNIT_BYTES ? "Bytes shown" : "Time shown",
                      number_amount((double)root->total_weight, event.unit).text);
    buffer_printf(out, "%-20s: %s\n", "Total samples",
                  number_per_run(quality.total, section->runs).text);
    add_share(out, "Whole stacks", quality.whole, &quality, section->runs);
    VEC_EACH (reason, &quality.reasons)
        add_share(out, profile_text(profile, reason->marker), reason->count, &quality,
                  section->runs);
    return true;
}

static struct number percent(const struct section *section, uint64_t weight) {
    return number_percent((double)weight, (double)section->view.nodes.items[0].total_weight, 2);
}

static int compare_stacks(const void *left, const void *right) {
    const struct view_node *a = *(const struct view_node *const *)left;
    const struct view_node *b = *(const struct view_node *const *)right;
    return a->self_weight != b->self_weight ? (a->self_weight < b->self_weight ? 1 : -1)
                                            : (a > b) - (a < b);
}

static bool add_traces(struct buffer *out, const struct section *section, int64_t limit) {
    const struct view *view = &section->view;
    AUTO_FREE const struct view_node **stacks = calloc(view->nodes.count, sizeof(void *));
    if (!stacks)
        return false;
    size_t count = 0;
    VEC_EACH (node, &view->nodes)
        if (node->self > 0)
            stacks[count++] = node;
    qsort(stacks, count, sizeof(void *), compare_stacks);
    for (size_t i = 0; i < MIN(count, (size_t)limit); i++) {
        const struct view_node *node = stacks[i];
        buffer_printf(out, "\n--- %s %s (%s%%), %s sample%s\n",
                      number_per_run(node->self_weight, section->weight_runs).text, section->unit,
                      percent(section, node->self_weight).text,
                      number_per_run(node->self, section->runs).text,
                      node->self == (uint64_t)section->runs ? "" : "s");
        for (int depth = 0; node != view->nodes.items; node = &view->nodes.items[node->parent]) {
            buffer_printf(out, "  [%2d] ", depth++);
            format_add_line(out, view_label(view, node));
        }
    }
    return true;
}

static bool add_flat(struct buffer *out, const struct section *section, int64_t limit) {
    AUTO_RANKING ranking rows = {0};
    if (limit > 0 && !ranking_init(&rows, &section->view, false))
        return false;
    if (rows.count > 0)
        buffer_printf(out, "\n%12s  percent  samples  top\n  ----------  -------  -------  ---\n",
                      section->unit);
    VEC_EACH (row, &rows) {
        if (row->self == 0 || limit-- <= 0)
            continue;
        buffer_printf(
            out, "%12s  %6s%%  %7s  ", number_per_run(row->self_weight, section->weight_runs).text,
            percent(section, row->self_weight).text, number_per_run(row->self, section->runs).text);
        format_add_line(out, string_pool_get(&section->view.labels, row->label));
    }
    return true;
}

static bool add_section(struct buffer *out, const struct profile *profile, uint32_t id,
                        const struct format_options *options) {
    static const char *const units[] = {"ns", "bytes", "total"};
    struct profile_event event = number_event(profile, id);
    struct view_options view_options = options->view;
    view_options.event = profile_text(profile, event.name);
    view_options.style.dotted = true;
    view_options.reverse = false;
    struct section section = {
        .unit = units[event.unit], profile_runs(profile), number_weight_runs(profile, event.unit)};
    bool is_done =
        view_init(&section.view, profile, &view_options) && add_summary(out, profile, &section) &&
        add_traces(out, &section, options->traces) && add_flat(out, &section, options->flat);
    view_deinit(&section.view);
    return is_done;
}

bool text_render(struct buffer *out, const struct profile *profile,
                 const struct format_options *options) {
    uint32_t first = profile_find_event(profile, options->view.event);
    first = first ? first : profile_find_event(profile, NULL);
    add_header(out, profile);
    bool is_done = add_section(out, profile, first, options);
    for (uint32_t id = 1; is_done && id <= profile->events.count; id++) {
        if (id != first) {
            buffer_add_text(out, "\n--- Next event ---\n");
            is_done = add_section(out, profile, id, options);
        }
    }
    return is_done && text_add_counters(out, profile) && !out->failed;
}
