// straddle merge: the sum or the mean of saved profiles.
#include <inttypes.h>
#include <string.h>

#include "agent/cli/command.h"
#include "agent/cli/executors.h"
#include "agent/cli/job_folder.h"
#include "agent/profile/merge.h"

static struct saved_flags given;
static const char *mean;
static const struct flag flags[] = {
    {"mean", 0, NULL, &mean, "Give the mean of the inputs, not their sum."},
    SAVED_FLAGS(given),
    {NULL}};

enum {
    JOB_NOTE_LIMIT = 20
};

struct sum {
    struct profile profile;
    struct string_pool processes;
    struct executors executors;
    VEC(const char *) deferred; // paths
    int64_t runs;
    bool is_job;
};

static void sum_deinit(struct sum *sum) {
    profile_deinit(&sum->profile);
    string_pool_deinit(&sum->processes);
    executors_deinit(&sum->executors);
    VEC_DEINIT(&sum->deferred);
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

// Leaves out what differs between the processes of one job, of which there may be thousands.
static void choose_for_job(struct sum *sum, const char *executor, struct merge_options *options) {
    const char *pool = executors_pool_of(&sum->executors, executor);
    sum->is_job = options->normalizes = options->pools_threads = true;
    options->dropped_labels[0] = "task";
    options->dropped_labels[1] = pool ? "host" : NULL;
    options->labels[0][0] = "executor";
    options->labels[0][1] = pool;
}

static bool add_input(struct saved *saved, struct sum *sum, const char *path, struct error *error) {
    AUTO_PROFILE struct profile input = {0};
    if (!job_folder_read(saved, path, &input, error))
        return false;
    if (saved_is_empty(&input)) {
        saved_warn(saved, "%s is skipped: it has no samples", path);
        return true;
    }
    struct merge_options options = {
        .follows_clock = !mean, .drops_places = true, .multiplier = profile_runs(&input)};
    const char *executor = executors_name_in(&input);
    if (executor && job_folder_names_executor(path) &&
        executors_defer(&sum->executors, executor, &input))
        return VEC_PUSH(&sum->deferred, path) || error_set(error, "out of memory");
    if (executor)
        choose_for_job(sum, executor, &options);
    else
        options.process = name_process(sum, &input, path);
    // Each note has been printed, with its file.
    if (executor && sum->profile.notes.count >= JOB_NOTE_LIMIT)
        input.notes.count = 0;
    merge_add(&sum->profile, &input, &options);
    sum->runs = add_saturating(sum->runs, profile_runs(&input));
    return true;
}

static bool merge(struct saved *saved, struct error *error) {
    AUTO_SAVED_PATHS saved_paths paths = {0};
    CLEANUP(sum_deinit) struct sum sum = {.profile.keeps_timeline = saved->keeps_timeline};
    VEC_EACH (word, &saved->flags.words)
        if (!job_folder_list(saved, *word, &paths, error))
            return false;
    executors_init(&sum.executors, &paths);
    VEC_EACH (path, &paths)
        if (!add_input(saved, &sum, *path, error))
            return false;
    executors_choose(&sum.executors);
    VEC_EACH (path, &sum.deferred)
        if (!add_input(saved, &sum, *path, error))
            return false;
    executors_name_pool(&sum.executors, &sum.profile);
    if (sum.runs == 0)
        return error_set(error, "no input has samples, so nothing is written");
    saved_join_unknown_event(saved, &sum.profile);
    if (mean && sum.runs > 1) {
        merge_rewrite(&sum.profile, &(struct merge_options){.divisor = sum.runs});
        profile_set_runs(&sum.profile, sum.runs);
    }
    AUTO_BUFFER struct buffer title = {0};
    bool is_one_job = sum.is_job && !mean && saved->flags.words.count == 1;
    AUTO_FREE char *folder = is_one_job ? realpath(saved->flags.words.items[0], NULL) : NULL;
    if (!saved->options.output.title && folder)
        saved->options.output.title = basename(folder);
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
