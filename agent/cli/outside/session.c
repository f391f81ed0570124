#include "agent/cli/outside/session.h"

#include <inttypes.h>
#include <signal.h>
#include <string.h>

#include "native/base/clock.h"

static volatile sig_atomic_t is_interrupted; // a handler takes no argument

bool results_add_file(struct results *results, const char *name, pid_t pid, struct error *error) {
    AUTO_BUFFER struct buffer pattern = {0};
    for (const char *at = name; *at; at++) {
        bool is_field = at[0] == '%' && at[1];
        if (is_field && at[1] == 'p')
            buffer_printf(&pattern, "%d", pid);
        else
            buffer_add(&pattern, at, is_field ? 2 : 1);
        at += is_field;
    }
    char *kept = strdup(buffer_text(&pattern));
    if (!kept || !VEC_PUSH(&results->paths, kept)) {
        free(kept);
        return error_set(error, "out of memory");
    }
    return VEC_PUSH(&results->saved.flags.files, kept) || error_set(error, "out of memory");
}

int results_prepare(struct results *results, const char *options) {
    struct error error;
    buffer_add_text(&results->saved.flags.options, options);
    return local_output_prepare(&results->saved, &results->paths, &error)
               ? 0
               : command_fail(COMMAND_FAILED, "%s", error.message);
}

int results_write(struct results *results, struct profile *profile, int64_t cpu_ns) {
    struct error error;
    int64_t samples = 0;
    VEC_EACH (total, &profile->totals.list)
        samples += total->count;
    if (!local_output_write(&results->saved, profile, cpu_ns, &error))
        return command_fail(COMMAND_FAILED, "%s", error.message);
    return job_check_samples(&(struct job){.min_samples = results->min_samples}, samples);
}

void results_deinit(struct results *results) {
    saved_deinit(&results->saved);
    saved_paths_deinit(&results->paths);
}

int session_start(struct session *session, bool keeps_timeline) {
    struct error error;
    struct watch_setup setup = {&session->results->saved.options, session->target->pid,
                                session->has_children, keeps_timeline};
    if (!watch_check_options(setup.options, &error))
        return command_fail(COMMAND_BAD_USAGE, "%s", error.message);
    session->watch = watch_start(&setup, &error);
    session->start_ns = clock_ns(CLOCK_MONOTONIC);
    return session->watch ? 0 : command_fail(COMMAND_FAILED, "%s", error.message);
}

int64_t session_age_ns(const struct session *session) {
    return clock_ns(CLOCK_MONOTONIC) - session->start_ns;
}

bool session_is_over(const struct session *session) {
    return session->duration_ns && session_age_ns(session) >= session->duration_ns;
}

bool session_has_lost_target(const struct session *session) {
    return session->has_children ? !watch_has_processes(session->watch)
                                 : target_has_ended(session->target);
}

static void on_signal(int signo) {
    is_interrupted = true;
}

void session_catch_signals(void) {
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESETHAND | SA_RESTART};
    struct sigaction before;
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    if (sigaction(SIGHUP, NULL, &before) == 0 && before.sa_handler != SIG_IGN)
        sigaction(SIGHUP, &action, NULL);
}

bool session_is_interrupted(void) {
    return is_interrupted;
}
