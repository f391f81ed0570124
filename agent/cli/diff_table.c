#include "agent/cli/diff_table.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "agent/formats/number.h"
#include "agent/profile/comparison.h"

struct row {
    const char *name;
    const struct comparison_row *sums;
    const struct comparison_sums *shown;
    double change;
    bool is_noise;
};

struct report {
    struct comparison comparison;
    const struct table_options *table;
    const char *event;
    enum profile_unit unit;
    VEC(struct row) rows;
};

static void report_deinit(struct report *report) {
    comparison_deinit(&report->comparison);
    VEC_DEINIT(&report->rows);
}

// What is more than noise comes first.
static int compare_rows(const void *left, const void *right) {
    const struct row *a = left;
    const struct row *b = right;
    if (a->is_noise != b->is_noise)
        return a->is_noise - b->is_noise;
    if (fabs(a->change) != fabs(b->change))
        return fabs(a->change) < fabs(b->change) ? 1 : -1;
    return strcmp(a->name, b->name);
}

static bool rank(struct report *report) {
    const struct comparison *comparison = &report->comparison;
    for (uint32_t label = 1; label < string_pool_end(&comparison->view.labels); label++) {
        struct row row = {string_pool_get(&comparison->view.labels, label),
                          &comparison->functions[label]};
        row.shown = report->table->by_total ? &row.sums->total : &row.sums->self;
        row.change = comparison_change(comparison, row.shown);
        row.is_noise = comparison_is_noise(comparison, row.shown);
        bool is_listed =
            report->table->is_json
                ? row.sums->total.sums[SIDE_BEFORE] + row.sums->total.sums[SIDE_AFTER] > 0
                : row.change != 0;
        if (is_listed && !VEC_PUSH(&report->rows, row))
            return false;
    }
    if (report->rows.count > 0)
        qsort(report->rows.items, report->rows.count, sizeof(struct row), compare_rows);
    report->rows.count = MIN(report->rows.count, report->table->limit);
    return true;
}

static void add_line(struct buffer *out, const struct report *report,
                     const struct comparison_sums *sums, const char *name) {
    const struct comparison *comparison = &report->comparison;
    double before = comparison_mean(comparison, sums, SIDE_BEFORE);
    double after = comparison_mean(comparison, sums, SIDE_AFTER);
    const char *sign = after > before ? "+" : "";
    char change[64];
    char share[64];
    snprintf(change, sizeof change, "%s%s", sign, number_amount(after - before, report->unit).text);
    snprintf(share, sizeof share, "%s%s%%", sign, number_percent(after - before, before, 1).text);
    size_t start = out->size;
    buffer_printf(out, "%10s  %10s  %10s  %8s  %-5s  ", number_amount(before, report->unit).text,
                  number_amount(after, report->unit).text, change,
                  before == 0 && after > 0   ? "new"
                  : after == 0 && before > 0 ? "gone"
                                             : share,
                  comparison_is_noise(comparison, sums) ? "noise" : "");
    table_end_line(out, start, name, report->table);
}

static void add_table(struct buffer *out, const struct report *report) {
    const size_t *runs = report->comparison.runs;
    format_add_on_one_line(out, report->event, false);
    buffer_printf(out, ", %s: %zu run%s before and %zu after. %s\n\n",
                  report->table->by_total ? "with callees" : "self", runs[SIDE_BEFORE],
                  runs[SIDE_BEFORE] == 1 ? "" : "s", runs[SIDE_AFTER],
                  comparison_knows_noise(&report->comparison)
                      ? "Amounts are means per run."
                      : "Folders of runs would tell changes from noise.");
    buffer_add_text(out, "    before       after      change                   function\n");
    add_line(out, report, &report->comparison.nodes[0].total, "(all)");
    VEC_EACH (row, &report->rows)
        add_line(out, report, row->shown, row->name);
}

static void add_json_sums(struct buffer *out, const struct comparison *comparison, const char *name,
                          const struct comparison_sums *sums) {
    buffer_printf(out, ",\"%s\":{\"before\":%s,\"after\":%s,\"noise\":%s}", name,
                  number_short(comparison_mean(comparison, sums, SIDE_BEFORE)).text,
                  number_short(comparison_mean(comparison, sums, SIDE_AFTER)).text,
                  !comparison_knows_noise(comparison)     ? "null"
                  : comparison_is_noise(comparison, sums) ? "true"
                                                          : "false");
}

static void add_json(struct buffer *out, const struct report *report) {
    const struct comparison *comparison = &report->comparison;
    buffer_add_text(out, "{\"version\":1,\"event\":");
    format_add_json(out, report->event);
    buffer_printf(out, ",\"unit\":\"%s\",\"runs\":{\"before\":%zu,\"after\":%zu}",
                  number_unit_name(report->unit), comparison->runs[SIDE_BEFORE],
                  comparison->runs[SIDE_AFTER]);
    add_json_sums(out, comparison, "total", &comparison->nodes[0].total);
    buffer_add_text(out, ",\"functions\":[");
    VEC_EACH (row, &report->rows) {
        buffer_add_text(out, row == report->rows.items ? "\n{\"name\":" : ",\n{\"name\":");
        format_add_json(out, row->name);
        add_json_sums(out, comparison, "self", &row->sums->self);
        add_json_sums(out, comparison, "total", &row->sums->total);
        buffer_add_byte(out, '}');
    }
    buffer_add_text(out, "]}\n");
}

bool diff_table_render(struct buffer *out, const struct profile *profile,
                       const struct view_options *options, const struct table_options *table) {
    struct view_options view_options = *options;
    view_options.reverse = false;
    CLEANUP(report_deinit) struct report report = {.table = table};
    if (!comparison_init(&report.comparison, profile, &view_options, true) || !rank(&report))
        return false;
    struct profile_event event = number_event(profile, report.comparison.view.event);
    report.event = profile_text(profile, event.name);
    report.unit = event.unit;
    (table->is_json ? add_json : add_table)(out, &report);
    return !out->failed;
}
