#include "agent/cli/attach/job.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "agent/cli/attach/libraries.h"
#include "agent/options/option_value.h"

// Filled once, by the one command that runs.
static const char *given_duration, *given_min_samples, *given_library, *given_children;

static const struct flag own_flags[] = {
    {"duration", 'd', "TIME", &given_duration,
     "How long to record, in `s`, `m`, `h` or `d`. Default: 60 s, or for `start` no limit."},
    {"output", 'o', "FORMAT", NULL,
     "The format, whatever the extension, as in `-o collapsed` or `-o flat=20,total`."},
    {"min-samples", 0, "N", &given_min_samples, "Exit with status 3 if there are fewer samples."},
    {"libpath", 0, "PATH", &given_library,
     "The library to load, as the process sees it. Default: ours, copied in if need be."},
    {"children", 0, NULL, &given_children,
     "For a process with no JVM: profile its descendants too, also those to come."},
    {NULL},
};

void job_print_help(const char *const *groups) {
    flags_print_help(own_flags, groups);
}

void job_deinit(struct job *job) {
    if (job->is_connected) {
        // Those that are in use are not empty.
        for (size_t i = 0; i < job->parcels.count; i++)
            if (job->parcels.items[i].spool.is_new)
                target_folder_remove(&job->parcels.items[i].spool, &job->remote.target);
        for (size_t i = 0; i < job->earlier.count; i++)
            if (job->earlier.items[i].spool.is_new)
                target_folder_remove(&job->earlier.items[i].spool, &job->remote.target);
        ticket_deinit(&job->ticket);
        remote_deinit(&job->remote);
    }
    parcels_deinit(&job->parcels);
    parcels_deinit(&job->earlier);
    target_folder_deinit(&job->debug_folder);
    remote_reply_deinit(&job->reply);
    options_deinit(&job->options);
    flags_deinit(&job->flags);
    buffer_deinit(&job->request);
    buffer_deinit(&job->last_file);
}

int job_parse(struct job *job, int argc, char **argv) {
    struct error error;
    if (!flags_parse(&job->flags, argc, argv, own_flags, &error) ||
        !options_parse(&job->options, buffer_text(&job->flags.options), &error))
        return command_fail(COMMAND_BAD_USAGE, "%s", error.message);
    if (given_duration && !option_value_timeout(given_duration, &job->duration_ns, &error))
        return command_fail(COMMAND_BAD_USAGE, "bad value in -d %s: %s", given_duration,
                            error.message);
    if (given_min_samples &&
        !option_value_integer(given_min_samples, 0, INT32_MAX, &job->min_samples, &error))
        return command_fail(COMMAND_BAD_USAGE, "bad value in --min-samples %s: %s",
                            given_min_samples, error.message);
    job->library = given_library;
    job->has_children = given_children;
    return 0;
}

// Debug folders count only at a start, and the target may not have ours.
static void add_options(struct buffer *request, const char *options) {
    static const char left_out[] = "debugdir=";
    while (*options) {
        size_t length = strcspn(options, ",");
        length += options[length] == ',';
        if (strncmp(options, left_out, strlen(left_out)) != 0)
            buffer_add(request, options, length);
        options += length;
    }
}

int job_connect(struct job *job, const char *action) {
    const struct buffer *warnings = &job->options.warnings;
    if (job->flags.words.count == 0)
        return command_fail(COMMAND_BAD_USAGE,
                            "give the PID or the name of a JVM; `straddle ps` lists them");
    if (job->flags.words.count > 1)
        return command_fail(COMMAND_BAD_USAGE,
                            "give one process, not both '%s' and '%s'; see --help",
                            job->flags.words.items[0], job->flags.words.items[1]);
    if (job->options.action != ACTION_NONE && strcmp(action, "version") != 0)
        return command_fail(COMMAND_BAD_USAGE, "give the action as a word, as in `straddle %s PID`",
                            action);
    for (size_t at = 0; at < warnings->size; at += strlen(warnings->data + at) + 1)
        fprintf(stderr, "straddle: warning: %s\n", warnings->data + at);
    pid_t pid;
    struct error error;
    AUTO_BUFFER struct buffer problem = {0};
    if (!java_find(job->flags.words.items[0], &pid, &problem))
        return command_fail(COMMAND_FAILED, "%s", buffer_text(&problem));
    signal(SIGPIPE, SIG_IGN); // a reader that leaves must not keep us from tidying up
    job->is_connected = true;
    job->ticket.fd = -1;
    if (!remote_init(&job->remote, pid, job->library, &error))
        return command_fail(COMMAND_FAILED, "%s", error.message);
    // The agent's notices belong on our terminal, and not in the application's log.
    buffer_add_text(&job->request, "loglevel=warn,");
    add_options(&job->request, buffer_text(&job->flags.options));
    return 0;
}

int job_prepare_files(struct job *job, bool wants_stdout) {
    const struct target *target = &job->remote.target;
    struct error error;
    if (!ticket_init(&job->ticket, target, &job->earlier, &error) && job->ticket.is_active)
        fprintf(stderr, "straddle: warning: %s\n", error.message);
    VEC_EACH (name, &job->flags.files) {
        AUTO_BUFFER struct buffer destination = {0};
        if (!parcel_expand(&destination, *name, target->pid, job->options.loop, &error) ||
            !parcels_add(&job->parcels, target, buffer_text(&destination), &error))
            return command_fail(COMMAND_FAILED, "%s", error.message);
    }
    if (job->parcels.count > 0 || !wants_stdout)
        return 0;
    if (job->options.format == format_by_name("jfr") && isatty(STDOUT_FILENO))
        return command_fail(COMMAND_BAD_USAGE, "JFR needs a file: add -f profile.jfr");
    return parcels_add(&job->parcels, target, PARCEL_STDOUT, &error)
               ? 0
               : command_fail(COMMAND_FAILED, "%s", error.message);
}

bool job_send(struct job *job, const char *action, const char *more, bool with_files,
              struct error *error) {
    AUTO_BUFFER struct buffer text = {0};
    buffer_printf(&text, "%s,%s%s,", action, buffer_text(&job->request), more ? more : "");
    for (size_t i = 0; with_files && i < job->parcels.count; i++)
        flags_add_option(&text, "file", buffer_text(&job->parcels.items[i].pattern));
    buffer_add_text(&text, with_files ? buffer_text(&job->last_file) : "");
    return remote_execute(&job->remote, buffer_text(&text), &job->reply, error);
}

int job_fail(struct job *job, const struct error *error) {
    const struct remote_reply *reply = &job->reply;
    pid_t pid = job->remote.target.pid;
    if (reply->status != REMOTE_WRONG_STATE)
        return command_fail(reply->status == REMOTE_BAD_OPTIONS ? COMMAND_BAD_USAGE
                                                                : COMMAND_FAILED,
                            "%s", error->message);
    if (reply->is_running)
        return command_fail(COMMAND_FAILED,
                            "%s; `straddle stop %d` ends that recording, and `straddle dump %d` "
                            "shows it",
                            error->message, pid, pid);
    return command_fail(COMMAND_FAILED, "%s; `straddle %s %d` %s", error->message,
                        reply->samples > 0 ? "dump" : "start", pid,
                        reply->samples > 0 ? "shows the last recording" : "begins a recording");
}

// The debug folders that the target cannot read are replaced by one of its own.
static bool bring_debug_files(struct job *job, struct error *error) {
    const struct target *target = &job->remote.target;
    const struct debug_folders *given = &job->options.naming.debug_folders;
    struct debug_folders outside = {0};
    for (size_t i = 0; i < given->count; i++) {
        AUTO_CLOSE int fd = open(given->items[i], O_PATH | O_CLOEXEC);
        if (target_sees(target, given->items[i], O_RDONLY, fd))
            flags_add_option(&job->request, "debugdir", given->items[i]);
        else
            outside.items[outside.count++] = given->items[i];
    }
    size_t count = 0;
    if (outside.count == 0)
        return true;
    if (!libraries_open_debug_folder(&job->debug_folder, target, error) ||
        !libraries_carry_debug_files(&job->debug_folder, target, &outside, &count, error))
        return false;
    if (count == 0)
        fprintf(
            stderr,
            "straddle: warning: %s has no debug file for a library that process %d has loaded\n",
            outside.items[0], target->pid);
    flags_add_option(&job->request, "debugdir", buffer_text(&job->debug_folder.path));
    return true;
}

void job_drop_debug_files(struct job *job, bool may_resume) {
    const struct target *target = &job->remote.target;
    struct error ignored;
    bool was_open = job->debug_folder.path.size > 0;
    if (!was_open && !libraries_open_debug_folder(&job->debug_folder, target, &ignored))
        return;
    target_folder_empty(&job->debug_folder, target);
    if (!may_resume || job->debug_folder.is_new)
        target_folder_remove(&job->debug_folder, target);
}

static bool names_spool(struct parcel *parcel, const struct buffer *files) {
    AUTO_BUFFER struct buffer unused = {0};
    for (size_t at = 0; at < files->size; at += strlen(files->data + at) + 1)
        if (parcel_translate(parcel, files->data + at, &unused))
            return true;
    return false;
}

int job_start(struct job *job, const char *action, const char *more) {
    const struct target *target = &job->remote.target;
    struct error error;
    // A recording that has reached its timeout may still have files on their way.
    if (job->ticket.is_active)
        parcels_tend(&job->earlier, target);
    if (!bring_debug_files(job, &error) || !job_send(job, action, more, true, &error)) {
        if (job->debug_folder.is_new)
            job_drop_debug_files(job, false);
        return job_fail(job, &error);
    }
    bool resumes_files = false;
    for (size_t i = 0; i < job->earlier.count; i++) {
        struct parcel *parcel = &job->earlier.items[i];
        if (names_spool(parcel, &job->reply.files))
            resumes_files = job->parcels.count == 0;
        else
            parcel_discard(parcel, target);
    }
    if (resumes_files) {
        job->parcels = job->earlier;
        job->earlier.count = 0;
    }
    ticket_cancel(&job->ticket, false);
    return 0;
}

// Returns NULL for a file that the target writes itself.
static struct parcel *translate(struct job *job, const char *file, struct buffer *path) {
    for (struct parcels *set = &job->parcels;; set = &job->earlier) {
        for (size_t i = 0; i < set->count; i++)
            if (parcel_translate(&set->items[i], file, path))
                return &set->items[i];
        if (set == &job->earlier)
            return NULL;
    }
}

void job_print_files(struct job *job, struct buffer *files, const char *verb) {
    const struct target *target = &job->remote.target;
    for (size_t at = 0; at < files->size; at += strlen(files->data + at) + 1) {
        const char *file = files->data + at;
        AUTO_BUFFER struct buffer path = {0};
        const struct parcel *parcel = translate(job, file, &path);
        // The rest of our own folders hold what is not meant for the user.
        if (memmem(files->data, at, file, strlen(file) + 1) ||
            (parcel ? parcel->is_stream : strstr(file, "/.straddle-") != NULL))
            continue;
        AUTO_CLOSE int fd = open(file, O_PATH | O_CLOEXEC);
        if (!parcel && !target_shares_namespace(target, "mnt") &&
            !target_sees(target, file, O_PATH, fd))
            buffer_printf(&path, "/proc/%d/root", target->pid);
        format_add_on_one_line(&path, parcel ? "" : file, false);
        fprintf(stderr, "%s %s\n", verb, buffer_text(&path));
    }
}

int job_check_samples(const struct job *job, int64_t samples) {
    if (samples >= job->min_samples)
        return 0;
    return command_fail(JOB_TOO_FEW_SAMPLES, "%" PRId64 " sample%s, and --min-samples is %" PRId64,
                        samples, samples == 1 ? "" : "s", job->min_samples);
}
