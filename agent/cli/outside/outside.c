#include "agent/cli/outside/outside.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "agent/cli/attach/target_files.h"
#include "agent/cli/outside/background.h"
#include "native/base/clock.h"
#include "native/events/perf_names.h"

#define ROUND_NS (20 * NS_PER_MS)
#define BECOMING_JAVA_NS (2 * NS_PER_S) // a process this young may be about to run `java`

static bool is_java(const struct target *target) {
    return strcmp(target->name, "java") == 0 || java_is_in(target);
}

// The user means that JVM, and attaching tells them so.
static bool stands_for_a_jvm(const struct target *target) {
    java_processes list = {0};
    bool is_launcher = false;
    java_list(&list);
    VEC_EACH (process, &list)
        is_launcher |= process->parent == target->pid;
    VEC_DEINIT(&list);
    return is_launcher;
}

static bool has_no_jvm(struct target *target, const struct job *job) {
    while (!is_java(target) && target_age_ns(target) < BECOMING_JAVA_NS) {
        usleep(ROUND_NS / NS_PER_US);
        if (!target_refresh(target))
            return false;
    }
    return !is_java(target) && (job->has_children || !stands_for_a_jvm(target));
}

static int wait_and_write(struct session *session) {
    const struct target *target = session->target;
    session_catch_signals();
    int status = session_start(session, session->results->saved.keeps_timeline);
    if (status != 0)
        return status;
    fprintf(stderr, "Profiling %d (%s)%s from outside for %.6g s%s\n", target->pid, target->name,
            session->has_children ? " and its children" : "",
            (double)session->duration_ns / NS_PER_S,
            isatty(STDERR_FILENO) ? "; Ctrl-C ends it and keeps the profile" : "");
    while (!session_is_over(session) && !session_is_interrupted() &&
           !session_has_lost_target(session)) {
        watch_tend(session->watch);
        int64_t left_ns = MAX(session->duration_ns - session_age_ns(session), 0);
        usleep((useconds_t)(MIN(left_ns, ROUND_NS) / NS_PER_US));
    }
    if (session_has_lost_target(session))
        fprintf(stderr, "Process %d ended during the recording.\n", target->pid);
    struct profile *profile = watch_catch_up(session->watch, true);
    return results_write(session->results, profile, watch_cpu_ns(session->watch));
}

static int record(struct job *job, const struct target *target, bool waits) {
    static struct results results; // the watch uses its options until the command ends
    struct session session = {&results};
    struct error error;
    session.target = target;
    session.has_children = job->has_children;
    session.duration_ns = job->duration_ns ? job->duration_ns : job->options.timeout_ns;
    results.min_samples = job->min_samples;
    if (!target_check_rights(target, &error))
        return command_fail(COMMAND_FAILED, "%s", error.message);
    VEC_EACH (file, &job->flags.files) {
        if (!waits && strcmp(*file, "-") == 0)
            return command_fail(COMMAND_BAD_USAGE,
                                "- is no regular file; give it to `straddle stop` instead");
        if (!results_add_file(&results, *file, target->pid, &error))
            return command_fail(COMMAND_FAILED, "%s", error.message);
    }
    int status = results_prepare(&results, buffer_text(&job->flags.options));
    if (status != 0 || waits)
        return status ? status : wait_and_write(&session);
    if ((status = background_start(&session)) != 0)
        return status;
    puts("Profiling started, from outside");
    VEC_EACH (file, &results.saved.flags.files)
        fprintf(stderr, "Writing to %s\n", *file);
    return 0;
}

static int list_events(void) {
    puts("From outside:\n  cpu\n  offcpu\n  trace=FUNCTION");
    for (const struct perf_name *row = perf_names; row->name; row++)
        printf("  %s\n", row->name);
    return 0;
}

static int act(struct job *job, const struct target *target, const char *action, int collector) {
    pid_t pid = target->pid;
    signal(SIGPIPE, SIG_IGN);
    if (job->options.action != ACTION_NONE && strcmp(action, "version") != 0)
        return command_fail(COMMAND_BAD_USAGE, "give the action as a word, as in `straddle %s PID`",
                            action);
    if (strcmp(action, "list") == 0)
        return list_events();
    if (strcmp(action, "resume") == 0 || strcmp(action, "version") == 0)
        return command_fail(COMMAND_FAILED,
                            "process %d (%s) is not a JVM, and `%s` needs the agent in one", pid,
                            target->name, action);
    if (strcmp(action, "start") == 0 && collector >= 0)
        return command_fail(COMMAND_FAILED,
                            "process %d has a recording already; `straddle stop %d` ends it, and "
                            "`straddle dump %d` shows it",
                            pid, pid, pid);
    if (strcmp(action, "start") == 0 || strcmp(action, "collect") == 0)
        return record(job, target, strcmp(action, "collect") == 0);
    if (collector >= 0)
        return background_ask(collector, job, action);
    if (strcmp(action, "status") == 0)
        return puts("Profiler is not active") < 0;
    return command_fail(COMMAND_FAILED,
                        "this user has no recording of process %d; `straddle start %d` begins one",
                        pid, pid);
}

bool outside_run(struct job *job, const char *action, int *status) {
    const char *word = job->flags.words.count == 1 ? job->flags.words.items[0] : "";
    AUTO_TARGET struct target target = TARGET_NONE;
    struct error unused; // attaching gives it again
    bool is_found = *word && !word[strspn(word, "0123456789")] && strlen(word) < 10 &&
                    target_init(&target, (pid_t)strtol(word, NULL, 10), &unused);
    bool is_timed = strcmp(action, "collect") == 0; // it works beside a collector
    AUTO_CLOSE int collector = is_found && !is_timed ? background_connect(&target) : -1;
    if (collector >= 0 || (is_found && has_no_jvm(&target, job))) {
        *status = act(job, &target, action, collector);
        return true;
    }
    if (job->has_children &&
        (is_found ? is_java(&target) : word[strspn(word, "0123456789")] != '\0')) {
        *status =
            command_fail(COMMAND_BAD_USAGE, "--children needs the PID of a process with no JVM");
        return true;
    }
    return false;
}
