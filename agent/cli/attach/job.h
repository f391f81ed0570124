// What the commands that drive another process's profiler share: their command line, the way to the
// agent, and the way of the files. These functions print their own errors, and return an exit
// status.
#pragma once

#include "agent/cli/attach/courier.h"
#include "agent/cli/attach/remote.h"
#include "agent/cli/command.h"
#include "agent/cli/flags.h"

enum {
    JOB_TOO_FEW_SAMPLES = 3 // an exit status
};

#define JOB_USAGE "[OPTIONS] PID|NAME"

// A zeroed one is empty.
struct job {
    struct flags flags;
    struct options options; // of the flags, but for the files
    int64_t duration_ns;    // 0 if not given
    int64_t min_samples;
    const char *library;
    bool has_children;

    bool is_connected;
    struct remote remote;
    struct remote_reply reply; // the last one
    struct parcels parcels;    // of this command's files
    struct ticket ticket;
    struct parcels earlier; // of the ticket
    struct target_folder debug_folder;
    struct buffer request;   // the options, as the agent gets them
    struct buffer last_file; // options that follow the parcels' files
};

#define AUTO_JOB CLEANUP(job_deinit)

void job_deinit(struct job *job);

// Reads and checks the command line, and leaves its words to the caller.
int job_parse(struct job *job, int argc, char **argv);
void job_print_help(const char *const *groups);

// Finds the process that the one word names, and checks that it can be attached to.
int job_connect(struct job *job, const char *action);
// Takes its ticket, and makes the parcels of the files given. With `wants_stdout`, no file means
// that.
int job_prepare_files(struct job *job, bool wants_stdout);

// Sends `action` with the flags' options and then `more`, which may be NULL. With `with_files`, the
// parcels' files are named last.
bool job_send(struct job *job, const char *action, const char *more, bool with_files,
              struct error *error);
// Reports the failure of job_send.
int job_fail(struct job *job, const struct error *error);

// Starts or resumes the recording, and lets go of what earlier ones left.
int job_start(struct job *job, const char *action, const char *more);
// Removes the debug files that were carried in. With `may_resume`, their folder stays.
void job_drop_debug_files(struct job *job, bool may_resume);

// Prints where the files of a reply are now.
void job_print_files(struct job *job, struct buffer *files, const char *verb);
int job_check_samples(const struct job *job, int64_t samples);
