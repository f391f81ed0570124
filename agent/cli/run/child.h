// The program that `straddle run` starts. Signals and its exit status pass through the command.
#pragma once

#include <signal.h>
#include <sys/resource.h>

#include "native/base/error.h"

struct child {
    pid_t pid;
    sigset_t awaited; // blocked in the command
    bool has_ended;
    int status; // as wait gives it
    struct rusage usage;
};

// Returns the file that `name` stands for, by PATH, to be freed; or NULL, with errno set.
char *child_find_program(const char *name);

// Whether the loader will preload a library into it: it is neither static nor set-user-ID.
bool child_takes_preload(const char *program);

// Call it while the command has one thread. `environment` holds names and values in turn, up to a
// NULL. On failure errno is that of exec.
bool child_start(struct child *child, const char *program, char **arguments,
                 const char *const *environment, struct error *error);

// Waits for at most `wait_ns`, and passes on the signals that were sent to the command alone.
void child_watch(struct child *child, int64_t wait_ns);

// Returns its exit status, or ends the command by the signal that ended it.
int child_pass_status(const struct child *child);
