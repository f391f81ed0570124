// A watch with its options and files, whether a command waits for it or not. Those that return an
// exit status print their own errors.
#pragma once

#include "agent/cli/attach/job.h"
#include "agent/cli/local_output.h"
#include "agent/cli/outside/watch.h"

// Options and files, ready to be written.
struct results {
    struct saved saved;
    saved_paths paths;
    int64_t min_samples;
};

#define AUTO_RESULTS CLEANUP(results_deinit)

// Adds to zeroed results. The file's `%p` is `pid`.
bool results_add_file(struct results *results, const char *name, pid_t pid, struct error *error);
// Call this after the files are added.
int results_prepare(struct results *results, const char *options);
// This changes `profile`, so that it can be written only once.
int results_write(struct results *results, struct profile *profile, int64_t cpu_ns);
void results_deinit(struct results *results);

struct session {
    struct results *results;
    const struct target *target;
    bool has_children;
    int64_t duration_ns; // 0 for no limit
    int64_t start_ns;
    struct watch *watch;
};

int session_start(struct session *session, bool keeps_timeline);
int64_t session_age_ns(const struct session *session);
bool session_is_over(const struct session *session); // by its duration
bool session_has_lost_target(const struct session *session);

// Has SIGINT, SIGTERM and SIGHUP set session_is_interrupted. A second one ends the command.
void session_catch_signals(void);
bool session_is_interrupted(void);
