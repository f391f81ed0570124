// straddle diff: what changed between two profiles, or two sets of runs.
#include <string.h>

#include "agent/cli/command.h"
#include "agent/cli/diff_table.h"
#include "agent/cli/saved.h"
#include "agent/formats/diff.h"
#include "agent/formats/html.h"
#include "agent/profile/merge.h"

static struct saved_flags given;
static struct table_flags table_given;
static const struct flag flags[] = {TABLE_FLAGS(table_given), SAVED_FLAGS(given), {NULL}};
static struct table_options table;

static bool render_table(struct buffer *out, const struct profile *profile,
                         const struct format_options *options) {
    return diff_table_render(out, profile, &options->view, &table);
}

// The other formats keep the two sides apart by their labels.
static saved_render *choose(const struct format *format) {
    if (format->render == html_render || format->render == html_render_tree)
        return html_render_diff;
    if (format->render == text_render || format->render == summary_render)
        return render_table;
    return format->render == svg_render         ? diff_render_svg
           : format->render == collapsed_render ? diff_render_collapsed
                                                : format->render;
}

// The mean of collapsed stacks holds sums, which would be compared with single runs.
static bool check_mean(const struct profile *input, const char *path, struct error *error) {
    VEC_EACH (event, &input->events)
        if (event->unit == UNIT_EVENTS && profile_runs(input) > 1)
            return error_set(error, "%s is a mean of counts; give the folder of its runs instead",
                             path);
    return true;
}

// Gives the event that the side's first run would show.
static bool add_side(struct saved *saved, struct profile *both, const char *side, const char *word,
                     struct buffer *event, struct error *error) {
    AUTO_SAVED_PATHS saved_paths paths = {0};
    if (!saved_list(saved, word, &paths, error))
        return false;
    size_t runs = 0;
    VEC_EACH (path, &paths) {
        AUTO_PROFILE struct profile input = {0};
        if (!saved_read(saved, *path, &input, error) || !check_mean(&input, *path, error))
            return false;
        if (saved_is_empty(&input)) {
            saved_warn(saved, "%s is skipped: it has no samples", *path);
            continue;
        }
        const char *shown = saved->options.output.view.event;
        if (!event->size && !profile_find_event(&input, PROFILE_UNKNOWN_EVENT))
            buffer_add_text(event,
                            shown ? shown : profile_text(&input, input.events.items[0].name));
        if (!profile_find_event(&input, PROFILE_UNKNOWN_EVENT) &&
            !profile_find_event(&input, buffer_text(event)))
            return error_set(error, "%s has no event '%s'; choose one that all inputs have with -e",
                             *path, buffer_text(event));
        merge_add(both, &input,
                  &(struct merge_options){.drops_places = true,
                                          .normalizes = true,
                                          .labels = {{"side", side}, {"run", *path}}});
        runs++;
    }
    return runs > 0 || error_set(error, "%s has no samples, so there is nothing to compare", word);
}

static bool diff(struct saved *saved, struct error *error) {
    AUTO_PROFILE struct profile both = {.keeps_timeline = saved->keeps_timeline};
    AUTO_BUFFER struct buffer event = {0};
    AUTO_BUFFER struct buffer title = {0};
    char **words = saved->flags.words.items;
    if (!add_side(saved, &both, "before", words[0], &event, error) ||
        !add_side(saved, &both, "after", words[1], &event, error))
        return false;
    saved_join_unknown_event(saved, &both);
    if (profile_is_damaged(&both))
        return error_set(error, "out of memory");
    buffer_printf(&title, "From %s to %s", words[0], words[1]);
    if (!saved->options.output.title)
        saved->options.output.title = buffer_text(&title);
    // The table is printed unless an output is the table, or takes its place.
    bool has_table = saved->flags.files.count == 0;
    for (size_t i = 0; i < saved->flags.files.count; i++)
        has_table |= choose(saved_format(saved, i)) == render_table ||
                     strcmp(saved->flags.files.items[i], "-") == 0 ||
                     strcmp(saved->flags.files.items[i], "/dev/stdout") == 0;
    if (!saved_write(saved, &both, choose, error))
        return false;
    saved->flags.files.count = 0;
    saved->options.format = NULL;
    return has_table || (table_parse(&table, &table_given, false, error) &&
                         saved_write(saved, &both, choose, error));
}

static int run(int argc, char **argv) {
    AUTO_SAVED struct saved saved = {0};
    struct error error;
    if (!saved_parse(&saved, argc, argv, flags, &given, &error) ||
        !table_parse(&table, &table_given, saved.flags.files.count > 0, &error))
        return command_fail(COMMAND_BAD_USAGE, "%s", error.message);
    if (saved.flags.words.count != 2)
        return command_fail(
            COMMAND_BAD_USAGE,
            "diff takes two files or folders, as in `straddle diff BEFORE AFTER -f OUT`");
    return diff(&saved, &error) ? 0 : command_fail(COMMAND_FAILED, "%s", error.message);
}

static void print_help(void) {
    flags_print_help(flags, (const char *const[]){"Output", "Names", NULL});
}

COMMAND(diff, "diff", "BEFORE AFTER [-f OUT]... [options]",
        "Compare two saved profiles, or two folders of runs, in a table and a flame graph.", run,
        print_help)
