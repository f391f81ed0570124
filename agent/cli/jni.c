// `straddle jni`: what the JNI boundary costs in a saved profile.
#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "agent/cli/command.h"
#include "agent/cli/flags.h"
#include "agent/formats/html_data.h"
#include "agent/formats/read/reader.h"
#include "agent/profile/jni_report.h"

enum {
    SHOWN_METHODS = 25
};

static const char *as_json;
static const char *shows_all;

static const struct flag own_flags[] = {
    {"json", 0, NULL, &as_json, "Write JSON, with every method and exact numbers."},
    {"all", 0, NULL, &shows_all,
     "List every native method, and not only the first 25 of each table."},
    {NULL},
};

static void add_json(struct buffer *out, const struct profile *profile,
                     const struct jni_report *report) {
    buffer_add_text(out, "{\"event\":");
    html_add_string(out, report->event
                             ? profile_text(profile, profile_event(profile, report->event)->name)
                             : "");
    buffer_printf(out, ",\"unit\":\"%s\",\"total\":%" PRId64 ",\"notes\":[",
                  report->unit == UNIT_NANOSECONDS ? "nanoseconds" : "events", report->total);
    VEC_EACH (note, &profile->notes) {
        buffer_add_text(out, note == profile->notes.items ? "" : ",");
        html_add_string(out, profile_text(profile, *note));
    }
    buffer_add_text(out, "],\n\"findings\":[");
    VEC_EACH (finding, &report->findings) {
        buffer_printf(out, "%s\n{\"kind\":\"%s\",\"method\":",
                      finding == report->findings.items ? "" : ",", finding->kind);
        html_add_string(out, jni_report_text(report, finding->method));
        buffer_add_text(out, ",\"text\":");
        html_add_string(out, jni_report_text(report, finding->text));
        buffer_add_byte(out, '}');
    }
    buffer_add_text(out, "],\n\"methods\":[");
    VEC_EACH (method, &report->methods) {
        buffer_printf(out, "%s\n{\"name\":", method == report->methods.items ? "" : ",");
        html_add_string(out, jni_report_text(report, method->name));
        for (enum jni_measure measure = 0; measure < JNI_MEASURE_COUNT; measure++)
            buffer_printf(out, ",\"%s\":%" PRId64, jni_measures[measure].name,
                          method->values[measure]);
        buffer_add_byte(out, '}');
    }
    buffer_add_text(out, "]}\n");
}

static void add_line(struct buffer *out, const char *start, const char *text) {
    buffer_add_text(out, start);
    format_add_on_one_line(out, text, false);
    buffer_add_byte(out, '\n');
}

// Counts are exact, and times and sizes rounded.
static const char *cell(struct buffer *text, const struct jni_report *report,
                        const struct jni_method *method, enum jni_measure measure) {
    enum profile_unit unit = jni_report_unit(report, measure);
    text->size = 0;
    if (method->values[measure] == 0)
        buffer_add_byte(text, '-');
    else if (unit == UNIT_EVENTS)
        buffer_printf(text, "%" PRId64, method->values[measure]);
    else
        jni_add_amount(text, method->values[measure], unit);
    return buffer_text(text);
}

static bool has_any(const struct jni_method *method, enum jni_measure first, enum jni_measure end) {
    for (enum jni_measure measure = first; measure < end; measure++)
        if (method->values[measure])
            return true;
    return false;
}

static bool has_finding(const struct jni_report *report, const struct jni_method *method) {
    VEC_EACH (finding, &report->findings)
        if (finding->method == method->name)
            return true;
    return false;
}

// It has the columns from `first` to before `end`, but for optional ones that are empty.
static void add_table(struct buffer *out, const struct jni_report *report, enum jni_measure first,
                      enum jni_measure end) {
    AUTO_BUFFER struct buffer text = {0};
    int widths[JNI_MEASURE_COUNT] = {0};
    bool is_time = first < JNI_CALLS;
    buffer_add_text(out, is_time ? "\nOwn share" : "\n");
    for (enum jni_measure measure = first; measure < end; measure++) {
        int title_width = (int)strlen(jni_measures[measure].title);
        VEC_EACH (method, &report->methods)
            if (method->values[measure] || measure <= JNI_IN_UPCALLS) {
                int width = (int)strlen(cell(&text, report, method, measure));
                widths[measure] = MAX(widths[measure], 2 + MAX(width, title_width));
            }
        buffer_printf(out, "%*s", widths[measure],
                      widths[measure] ? jni_measures[measure].title : "");
    }
    buffer_add_text(out, "  Native method\n");

    size_t rows = 0;
    size_t left_out = 0;
    VEC_EACH (method, &report->methods) {
        if (!has_any(method, first, end))
            continue;
        if (rows++ >= SHOWN_METHODS && !shows_all && !has_finding(report, method)) {
            left_out++;
            continue;
        }
        if (is_time)
            buffer_printf(out, "%8.2f%%",
                          100 * (double)jni_method_own_time(method) /
                              (double)MAX(report->total, 1));
        for (enum jni_measure measure = first; measure < end; measure++)
            buffer_printf(out, "%*s", widths[measure],
                          widths[measure] ? cell(&text, report, method, measure) : "");
        add_line(out, "  ", jni_report_text(report, method->name));
    }
    if (left_out > 0)
        buffer_printf(out, "and %zu more, which --all lists\n", left_out);
}

static void add_text(struct buffer *out, const struct profile *profile,
                     const struct jni_report *report) {
    VEC_EACH (note, &profile->notes)
        add_line(out, "Note: ", profile_text(profile, *note));
    if (report->methods.count == 0) {
        buffer_add_text(out, report->event
                                 ? "No sample is in a native method.\n"
                                 : "This profile has no CPU samples and no JNI counts.\n");
        return;
    }
    buffer_add_text(out, report->findings.count ? "Worth fixing:\n"
                                                : "Nothing at the JNI boundary stands out.\n");
    VEC_EACH (finding, &report->findings)
        add_line(out, "- ", jni_report_text(report, finding->text));
    if (jni_method_time(report->methods.items) > 0)
        add_table(out, report, JNI_IN_NATIVE, JNI_CALLS);
    if (report->has_counts)
        add_table(out, report, JNI_CALLS, JNI_MEASURE_COUNT);
    else
        buffer_add_text(
            out, "\nFor counts of calls, copies, critical sections and references, record with the "
                 "option jni, to an HTML or JFR file.\n");
}

static int run(int argc, char **argv) {
    AUTO_FLAGS struct flags flags = {0};
    AUTO_OPTIONS struct options options = {0};
    struct error error;
    if (!flags_parse(&flags, argc, argv, own_flags, &error) ||
        !options_parse(&options, buffer_text(&flags.options), &error))
        return command_fail(COMMAND_BAD_USAGE, "%s", error.message);
    if (flags.words.count != 1 || flags.files.count > 0)
        return command_fail(COMMAND_BAD_USAGE,
                            "give one saved profile, as in: straddle jni profile.html");

    AUTO_PROFILE struct profile profile = {0};
    if (!read_profile(&profile, flags.words.items[0], &error))
        return command_fail(COMMAND_FAILED, "%s", error.message);
    AUTO_FREE bool *chosen = html_choose_totals(&profile, &options.output.view);
    AUTO_JNI_REPORT struct jni_report report = {0};
    if (!chosen || !jni_report_init(&report, &profile, chosen))
        return command_fail(COMMAND_FAILED, "out of memory");
    AUTO_BUFFER struct buffer out = {0};
    (as_json ? add_json : add_text)(&out, &profile, &report);
    if (!buffer_write(&out, STDOUT_FILENO))
        return command_fail(COMMAND_FAILED, "cannot write the report: %s", strerror(errno));
    return 0;
}

static void print_help(void) {
    flags_print_help(own_flags, (const char *const[]){NULL});
}

COMMAND(jni, "jni", "FILE [--json] [--all] [-I PATTERN] [-X PATTERN]",
        "Say what the JNI boundary costs in a saved profile.", run, print_help)
