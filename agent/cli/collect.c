// A timed run: `straddle collect`, which is also what `straddle` does without a command.
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "agent/cli/outside/outside.h"
#include "agent/cli/start.h"
#include "native/base/clock.h"

#define DEFAULT_DURATION_NS (60 * NS_PER_S)
// The agent stops by itself this much later, in case we are killed.
#define GRACE_NS (2 * NS_PER_S)
#define POLL_NS (100 * NS_PER_MS)
#define LONGEST_EXIT_NS (10 * NS_PER_S)
// The agent keeps this file fresh, so that there is a summary even if its process ends.
#define SUMMARY_NAME "last.summary"

static volatile sig_atomic_t is_interrupted; // a handler takes no argument of ours

static void on_signal(int signo) {
    is_interrupted = true;
}

// A second Ctrl-C ends us at once.
static void catch_signals(void) {
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESETHAND | SA_RESTART};
    struct sigaction before;
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    if (sigaction(SIGHUP, NULL, &before) == 0 && before.sa_handler != SIG_IGN)
        sigaction(SIGHUP, &action, NULL);
}

static void show_progress(int64_t done_ns, int64_t duration_ns) {
    static const char filled[] = "####################";
    int width = (int)strlen(filled);
    fprintf(stderr, "\r[%-*.*s] %" PRId64 " of %.6g s; Ctrl-C ends it and keeps the profile\033[K",
            width, (int)((double)done_ns / (double)duration_ns * width), filled, done_ns / NS_PER_S,
            (double)duration_ns / NS_PER_S);
}

static void wait_for_end(struct job *job) {
    const struct target *target = &job->remote.target;
    bool shows = isatty(STDERR_FILENO);
    int64_t start_ns = clock_ns(CLOCK_MONOTONIC);
    for (int64_t done_ns = 0;
         done_ns < job->duration_ns && !is_interrupted && !target_has_ended(target);
         done_ns = clock_ns(CLOCK_MONOTONIC) - start_ns) {
        if (shows && tcgetpgrp(STDERR_FILENO) == getpgrp())
            show_progress(done_ns, job->duration_ns);
        struct timespec pause = clock_timespec(MIN(POLL_NS, job->duration_ns - done_ns));
        nanosleep(&pause, NULL);
        parcels_tend(&job->parcels, target);
    }
    if (shows)
        fputs("\r\033[K", stderr);
}

// A JVM that is ending takes no requests, and writes its files.
static bool wait_for_exit(const struct target *target) {
    int64_t end_ns = clock_ns(CLOCK_MONOTONIC) + LONGEST_EXIT_NS;
    while (!target_has_ended(target) && clock_ns(CLOCK_MONOTONIC) < end_ns)
        usleep(POLL_NS / NS_PER_US);
    return target_has_ended(target);
}

// Takes the place of the reply that a process can no longer give.
static void read_last_summary(struct job *job, const struct target_folder *folder) {
    SCOPED_AS_TARGET(&job->remote.target);
    AUTO_CLOSE int fd =
        openat(folder->fd, SUMMARY_NAME, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    char text[16384] = "";
    remote_reply_deinit(&job->reply);
    if (fd < 0 || read(fd, text, sizeof text - 1) < 0)
        return;
    buffer_add_text(&job->reply.text, text);
    for (char *rest = text; rest;) {
        char *after;
        int64_t count = strtoll(strsep(&rest, "\n"), &after, 10);
        if (strncmp(after, " sample", strlen(" sample")) == 0)
            job->reply.samples = add_saturating(job->reply.samples, count);
    }
}

static int finish(struct job *job, const struct target_folder *summary_folder) {
    const struct target *target = &job->remote.target;
    AUTO_BUFFER struct buffer files = job->reply.files;
    job->reply.files = (struct buffer){0};
    struct error error;
    struct error delivery;
    bool is_stopped = !target_has_ended(target) && job_send(job, "stop", "summary", false, &error);
    bool has_ended = !is_stopped && job->reply.status == REMOTE_OK && wait_for_exit(target);
    if (has_ended) {
        fprintf(stderr, "Process %d ended during the recording.\n", target->pid);
        read_last_summary(job, summary_folder);
    }
    if (!parcels_deliver(&job->parcels, target, &delivery))
        return command_fail(COMMAND_FAILED, "%s", delivery.message);
    if (has_ended || job->reply.status != REMOTE_OK || is_stopped)
        parcels_discard(&job->parcels, target);
    if (!is_stopped && !has_ended)
        return job_fail(job, &error);
    if (job->options.format != format_by_name("summary") || job->flags.files.count > 0)
        buffer_write(&job->reply.text, STDERR_FILENO);
    job_print_files(job, has_ended ? &files : &job->reply.files, "Wrote");
    return job_check_samples(job, job->reply.samples);
}

static int record(struct job *job) {
    const struct target *target = &job->remote.target;
    int status = job_connect(job, "collect");
    if (status != 0 || (status = job_prepare_files(job, true)) != 0)
        return status;
    char key[48];
    snprintf(key, sizeof key, "summary-%d-%d", target->pid, getpid());
    AUTO_TARGET_FOLDER struct target_folder folder = {0};
    AUTO_BUFFER struct buffer more = {0};
    AUTO_BUFFER struct buffer path = {0};
    struct error error;
    if (!target_folder_init(&folder, target, key, FOLDER_FOR_DATA, &error))
        return command_fail(COMMAND_FAILED, "%s", error.message);
    buffer_printf(&more, "timeout=%" PRId64 "ms,", (job->duration_ns + GRACE_NS) / NS_PER_MS);
    buffer_printf(&path, "%s/" SUMMARY_NAME, buffer_text(&folder.path));
    // A format that is named is the last file's, so after -o only the extension can tell.
    if (job->parcels.count < OPTIONS_FILE_LIMIT && !job->options.format) {
        flags_add_option(&job->last_file, "file", buffer_text(&path));
        flags_add_option(&job->last_file, "summary", NULL);
    } else if (job->parcels.count < OPTIONS_FILE_LIMIT &&
               format_by_path(SUMMARY_NAME) == format_by_name("summary")) {
        flags_add_option(&more, "file", buffer_text(&path));
    }
    catch_signals();
    if ((status = job_start(job, "start", buffer_text(&more))) == 0) {
        fprintf(stderr, "Profiling %d (%s) for %.6g s\n", target->pid, job->remote.java.main,
                (double)job->duration_ns / NS_PER_S);
        wait_for_end(job);
        status = finish(job, &folder);
        job_drop_debug_files(job, false);
    }
    target_folder_empty(&folder, target);
    target_folder_remove(&folder, target);
    return status;
}

static int run_collect(int argc, char **argv) {
    AUTO_JOB struct job job = {0};
    int status = job_parse(&job, argc, argv);
    if (job.duration_ns == 0)
        job.duration_ns = job.options.timeout_ns ? job.options.timeout_ns : DEFAULT_DURATION_NS;
    return status || outside_run(&job, "collect", &status) ? status : record(&job);
}

static bool is_action(const char *word) {
    static const char *const actions[] = {"start",  "resume", "stop",    "dump",
                                          "status", "list",   "version", "collect"};
    for (size_t i = 0; i < ARRAY_LEN(actions); i++)
        if (strcmp(word, actions[i]) == 0)
            return true;
    return false;
}

// asprof takes its action anywhere among the flags.
static int run_action(int argc, char **argv, char *action) {
    AUTO_FREE char **words = calloc((size_t)argc + 2, sizeof *words);
    if (!words)
        return command_fail(COMMAND_FAILED, "out of memory");
    int count = 0;
    words[count++] = argv[0];
    words[count++] = action;
    for (int i = 1; i < argc; i++)
        if (argv[i] != action)
            words[count++] = argv[i];
    return command_main(count, words);
}

static int run_default(int argc, char **argv) {
    AUTO_JOB struct job job = {0};
    int status = job_parse(&job, argc, argv);
    if (status != 0)
        return status;
    VEC_EACH (word, &job.flags.words)
        if (is_action(*word))
            return run_action(argc, argv, *word);
    if (job.options.action == ACTION_VERSION)
        return run_action(argc, argv, "version");
    if (job.flags.words.count > 1 && argv[1] == job.flags.words.items[0] &&
        argv[1][strspn(argv[1], "0123456789")])
        return command_fail(COMMAND_BAD_USAGE, "unknown command '%s'; see --help", argv[1]);
    // As with asprof, these leave the recording to the agent.
    if (job.duration_ns == 0 && (job.options.loop || job.options.timeout_ns))
        return start_run(&job, "start");
    return run_action(argc, argv, "collect");
}

COMMAND(default, "", "[-d TIME] [-e EVENT] [-f FILE] " JOB_USAGE,
        "Profile a running process for a while. NAME is a JVM's main class or jar.", run_default,
        start_print_help)
COMMAND(collect, "collect", JOB_USAGE, "The same as giving no command.", run_collect,
        start_print_help)
