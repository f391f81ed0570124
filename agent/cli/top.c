// straddle top: the functions of a saved profile, the hottest first.
#include <inttypes.h>

#include "agent/cli/command.h"
#include "agent/cli/saved.h"
#include "agent/cli/table.h"
#include "agent/formats/number.h"
#include "agent/profile/quality.h"
#include "agent/profile/ranking.h"

static struct saved_flags given;
static struct table_flags table_given;
static const struct flag flags[] = {TABLE_FLAGS(table_given), SAVED_FLAGS(given), {NULL}};
static struct table_options table;

static const char *const kind_names[FRAME_KIND_COUNT] = {
    "java", "java", "java",   "java",   "java",  "native", "native",
    "jvm",  "stub", "kernel", "marker", "class", "group"};

struct report {
    const struct profile *profile;
    struct view view;
    struct quality quality;
    ranking rows;
    struct profile_event event;
    int64_t runs;
    int64_t weight_runs;
};

static void report_deinit(struct report *report) {
    view_deinit(&report->view);
    quality_deinit(&report->quality);
    ranking_deinit(&report->rows);
}

static struct number amount(const struct report *report, uint64_t weight) {
    return number_amount((double)weight / (double)report->weight_runs, report->event.unit);
}

static struct number percent(const struct report *report, uint64_t weight) {
    return number_percent((double)weight, (double)report->view.nodes.items[0].total_weight, 2);
}

static void add_heading(struct buffer *out, const struct report *report) {
    const struct profile *profile = report->profile;
    const struct view_node *root = report->view.nodes.items;
    format_add_on_one_line(out, profile_text(profile, profile->command), false);
    buffer_printf(out, "%s%s samples", profile->command ? ": " : "",
                  number_per_run(root->total, report->runs).text);
    if (report->view.event &&
        report->view.event != profile_find_event(profile, PROFILE_UNKNOWN_EVENT)) {
        buffer_add_text(out, " of ");
        format_add_on_one_line(out, profile_text(profile, report->event.name), false);
        buffer_printf(out, " (%s)", amount(report, root->total_weight).text);
    }
    if (profile->duration_ns > 0)
        buffer_printf(out, " in %s",
                      number_amount((double)profile->duration_ns, UNIT_NANOSECONDS).text);
    if (report->runs > 1)
        buffer_printf(out, ", the mean of %" PRId64 " runs", report->runs);
    if (report->quality.total > 0)
        buffer_printf(
            out, ", %s%% with whole stacks",
            number_fixed(quality_percent(&report->quality, report->quality.whole), 1).text);
    buffer_add_text(out, profile->events.count > 1 ? "\nOther events, for -e:" : "");
    for (uint32_t id = 1; id <= profile->events.count; id++) {
        if (id != report->view.event) {
            buffer_add_byte(out, ' ');
            format_add_on_one_line(out, profile_text(profile, profile_event(profile, id)->name),
                                   false);
        }
    }
    buffer_add_byte(out, '\n');
}

static void add_table(struct buffer *out, const struct report *report) {
    add_heading(out, report);
    if (report->rows.count > 0)
        buffer_add_text(out, "\n  self%       self   total%      total  kind    function\n");
    VEC_EACH (row, &report->rows) {
        size_t start = out->size;
        buffer_printf(out, "%6s%%  %9s  %6s%%  %9s  %-6s  ", percent(report, row->self_weight).text,
                      amount(report, row->self_weight).text,
                      percent(report, row->total_weight).text,
                      amount(report, row->total_weight).text, kind_names[row->kind]);
        table_end_line(out, start, string_pool_get(&report->view.labels, row->label), &table);
    }
}

static void add_json(struct buffer *out, const struct report *report) {
    const struct profile *profile = report->profile;
    const struct view_node *root = report->view.nodes.items;
    buffer_add_text(out, "{\"version\":1,\"event\":");
    format_add_json(out, profile_text(profile, report->event.name));
    buffer_printf(
        out,
        ",\"unit\":\"%s\",\"samples\":%s,\"total\":%s,\"wholePercent\":%s,\"durationNs\":%" PRId64
        ",\"runs\":%" PRId64 ",\"events\":[",
        number_unit_name(report->event.unit), number_per_run(root->total, report->runs).text,
        number_per_run(root->total_weight, report->weight_runs).text,
        number_short(quality_percent(&report->quality, report->quality.whole)).text,
        profile->duration_ns, report->runs);
    VEC_EACH (event, &profile->events) {
        buffer_add_text(out, event == profile->events.items ? "" : ",");
        format_add_json(out, profile_text(profile, event->name));
    }
    buffer_add_text(out, "],\"notes\":[");
    VEC_EACH (note, &profile->notes) {
        buffer_add_text(out, note == profile->notes.items ? "" : ",");
        format_add_json(out, profile_text(profile, *note));
    }
    buffer_add_text(out, "],\"functions\":[");
    VEC_EACH (row, &report->rows) {
        buffer_add_text(out, row == report->rows.items ? "\n{\"name\":" : ",\n{\"name\":");
        format_add_json(out, string_pool_get(&report->view.labels, row->label));
        buffer_printf(
            out,
            ",\"kind\":\"%s\",\"self\":%s,\"total\":%s,\"selfSamples\":%s,\"totalSamples\":%s}",
            kind_names[row->kind], number_per_run(row->self_weight, report->weight_runs).text,
            number_per_run(row->total_weight, report->weight_runs).text,
            number_per_run(row->self, report->runs).text,
            number_per_run(row->total, report->runs).text);
    }
    buffer_add_text(out, "]}\n");
}

static bool render(struct buffer *out, const struct profile *profile,
                   const struct format_options *options) {
    struct view_options view_options = options->view;
    view_options.reverse = false;
    CLEANUP(report_deinit) struct report report = {profile, .runs = profile_runs(profile)};
    if (!view_init(&report.view, profile, &view_options) ||
        !quality_init(&report.quality, profile, report.view.event) ||
        !ranking_init(&report.rows, &report.view, table.by_total))
        return false;
    report.event = number_event(profile, report.view.event);
    report.weight_runs = number_weight_runs(profile, report.event.unit);
    report.rows.count = MIN(report.rows.count, table.limit);
    (table.is_json ? add_json : add_table)(out, &report);
    return !out->failed;
}

static saved_render *choose(const struct format *format) {
    return render;
}

static int run(int argc, char **argv) {
    AUTO_SAVED struct saved saved = {0};
    AUTO_PROFILE struct profile profile = {0};
    struct error error;
    if (!saved_parse(&saved, argc, argv, flags, &given, &error) ||
        !table_parse(&table, &table_given, saved.flags.files.count > 0, &error))
        return command_fail(COMMAND_BAD_USAGE, "%s", error.message);
    if (saved.flags.words.count != 1)
        return command_fail(COMMAND_BAD_USAGE,
                            "top takes one file, as in `straddle top profile.jfr`");
    bool is_done = saved_read(&saved, saved.flags.words.items[0], &profile, &error) &&
                   saved_write(&saved, &profile, choose, &error);
    return is_done ? 0 : command_fail(COMMAND_FAILED, "%s", error.message);
}

static void print_help(void) {
    flags_print_help(flags, (const char *const[]){"Output", "Names", NULL});
}

COMMAND(top, "top", "FILE [--json] [options]", "List the hottest functions of a saved profile.",
        run, print_help)
