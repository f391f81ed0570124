// A recording of processes from outside: no code of ours runs in them. The kernel copies their
// stacks, a thread of ours walks the copies as they arrive, and the caller's thread names them.
// A command has one, which lasts as long as it does.
#pragma once

#include "agent/options/options.h"

struct watch_setup {
    const struct options *options; // must outlive the command
    pid_t pid;
    bool has_children;
    bool keeps_timeline;
    const char
        *program; // that it is about to run, for probes that are there from the start; or NULL
};

// Fails for what cannot be recorded from outside.
bool watch_check_options(const struct options *options, struct error *error);

// It samples once this returns. After a failure the command should end.
struct watch *watch_start(const struct watch_setup *setup, struct error *error);

// Call this about every 20 ms.
void watch_tend(struct watch *watch);
// Whether any of the processes still runs.
bool watch_has_processes(const struct watch *watch);

// Logs the notes so far again, for a user who was not there to see them.
void watch_log_notes(const struct watch *watch);

// Brings the profile up to now. With `is_last`, sampling ends.
struct profile *watch_catch_up(struct watch *watch, bool is_last);
// What the processes have used, if `cpu` is recorded.
int64_t watch_cpu_ns(const struct watch *watch);
