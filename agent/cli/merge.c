// straddle merge: the sum or the mean of saved profiles.
#include <inttypes.h>

#include "agent/cli/command.h"
#include "agent/cli/saved.h"
#include "agent/profile/merge.h"

static struct saved_flags given;
static const char *mean;
static const struct flag flags[] = {
    {"mean", 0, NULL, &mean, "Give the mean of the inputs, not their sum."},
    SAVED_FLAGS(given),
    {NULL}};

struct sum {
    struct profile profile;
    struct string_pool processes;
    int64_t runs;
};

static void sum_deinit(struct sum *sum) {
    profile_deinit(&sum->profile);
    string_pool_deinit(&sum->processes);
}

// Its command and pid. The file stands in where those are unknown, or are another input's too, as
// in containers.
static const char *name_process(struct sum *sum, const struct profile *input, const char *path) {
    AUTO_BUFFER struct buffer name = {0};
    const char *command = profile_text(input, input->command);
    if (input->pid)
        buffer_printf(&name, "%s%s%d", command, *command ? " " : "", input->pid);
    uint32_t known = string_pool_end(&sum->processes);
    uint32_t id = string_pool_add(&sum->processes, name.data, name.size);
    if (id < known) {
        buffer_printf(&name, input->pid ? " (%s)" : "%s", path);
        id = string_pool_add(&sum->processes, name.data, name.size);
    }
    return string_pool_get(&sum->processes, id);
}

static bool add_input(struct saved *saved, struct sum *sum, const char *path, struct error *error) {
    AUTO_PROFILE struct profile input = {0};
    if (!saved_read(saved, path, &input, error))
        return false;
    if (saved_is_empty(&input)) {
        saved_warn(saved, "%s is skipped: it has no samples", path);
        return true;
    }
    merge_add(&sum->profile, &input,
              &(struct merge_options){.follows_clock = !mean,
                                      .drops_places = true,
                                      .process = name_process(sum, &input, path),
                                      .multiplier = profile_runs(&input)});
    sum->runs = add_saturating(sum->runs, profile_runs(&input));
    return true;
}

static bool merge(struct saved *saved, struct error *error) {
    AUTO_SAVED_PATHS saved_paths paths = {0};
    CLEANUP(sum_deinit) struct sum sum = {.profile.keeps_timeline = saved->keeps_timeline};
    VEC_EACH (word, &saved->flags.words)
        if (!saved_list(saved, *word, &paths, error))
            return false;
    VEC_EACH (path, &paths)
        if (!add_input(saved, &sum, *path, error))
            return false;
    if (sum.runs == 0)
        return error_set(error, "no input has samples, so nothing is written");
    saved_join_unknown_event(saved, &sum.profile);
    if (mean && sum.runs > 1) {
        merge_rewrite(&sum.profile, &(struct merge_options){.divisor = sum.runs});
        profile_set_runs(&sum.profile, sum.runs);
    }
    AUTO_BUFFER struct buffer title = {0};
    if (!saved->options.output.title && sum.runs > 1) {
        buffer_printf(&title, "%s of %" PRId64 " profiles", mean ? "Mean" : "Sum", sum.runs);
        saved->options.output.title = buffer_text(&title);
    }
    return saved_write(saved, &sum.profile, NULL, error);
}

static int run(int argc, char **argv) {
    AUTO_SAVED struct saved saved = {0};
    struct error error;
    if (!saved_parse(&saved, argc, argv, flags, &given, &error))
        return command_fail(COMMAND_BAD_USAGE, "%s", error.message);
    if (saved.flags.words.count == 0)
        return command_fail(
            COMMAND_BAD_USAGE,
            "merge needs files or folders, as in `straddle merge a.jfr b.jfr -f OUT`");
    return merge(&saved, &error) ? 0 : command_fail(COMMAND_FAILED, "%s", error.message);
}

static void print_help(void) {
    flags_print_help(flags, (const char *const[]){"Output", "Names", NULL});
}

COMMAND(merge, "merge", "FILE|FOLDER... [--mean] [-f OUT]... [options]",
        "Add up saved profiles, or average them, with each one's process as a label.", run,
        print_help)
