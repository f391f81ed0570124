// Another process, as /proc shows it. Looking at it changes nothing in it.
#pragma once

#include <sys/types.h>

#include "native/base/buffer.h"
#include "native/base/error.h"
#include "native/base/vec.h"

// A file of which code is mapped.
struct target_library {
    char *path; // as the process sees it
    bool is_deleted;
    uintptr_t start; // of the code
    uintptr_t end;
};

struct target {
    pid_t pid;     // as we see it
    pid_t own_pid; // in its own namespace
    pid_t parent;
    // Its folder in /proc, which stays this process's even if another gets the number.
    int proc_fd;
    int root_fd; // -1 if we may not look into the process
    uid_t uid;   // the effective ones, as we see them
    gid_t gid;
    VEC(gid_t) groups;
    char name[32]; // the kernel's
    char state;
    uint64_t start_ticks;
    unsigned thread_count;
    bool catches_quit;
    bool has_seccomp;
    uint64_t capabilities; // the effective ones, in its own user namespace
    VEC(struct target_library) libraries;
    struct buffer perf_data_path; // of the JVM's counters; empty if it shares none
};

#define AUTO_TARGET CLEANUP(target_deinit)
#define TARGET_NONE ((struct target){.proc_fd = -1, .root_fd = -1})

// A thread's id stands for its process. Call target_deinit whatever the result.
bool target_init(struct target *target, pid_t pid, struct error *error);
void target_deinit(struct target *target);

// Reads everything again. Returns false if the process has ended.
bool target_refresh(struct target *target);
bool target_has_ended(const struct target *target);
int64_t target_age_ns(const struct target *target);

// Replaces `content` by that of a file in its /proc folder.
bool target_read(const struct target *target, const char *name, struct buffer *content);
// The first library whose file name starts with `prefix`, or NULL.
const struct target_library *target_find_library(const struct target *target, const char *prefix);
// `name` as the kernel keeps it: at most 15 bytes.
bool target_has_thread(const struct target *target, const char *name);
// `kind` is a name in /proc/PID/ns.
bool target_shares_namespace(const struct target *target, const char *kind);

// Returns false with errno set.
bool target_signal(const struct target *target, int signo);

// Its user's name, or else the number. Valid until the next call.
const char *target_user(const struct target *target);
