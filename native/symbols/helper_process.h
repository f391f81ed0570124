// Starts a program that the host cannot notice: it never shows in wait() or SIGCHLD, and gets none
// of the host's memory, descriptors or signals. For one thread at a time.
#pragma once

#include <sys/types.h>

#include "native/base/error.h"

// A zeroed one is not running.
struct helper_process {
    ino_t socket_inode; // 0 unless it is running
    int socket;
    pid_t parent; // a process of ours that stays to reap it, or 0
    struct launch *launch;
    uid_t user; // the host's, at the start
};

// The program gets the other end of a non-blocking SOCK_SEQPACKET socket as its standard input,
// and must end when that is closed. The error continues "the helper process".
bool helper_process_start(struct helper_process *process, char *const *arguments,
                          char *const *environment, struct error *error);
void helper_process_stop(struct helper_process *process);

// Returns -1 unless it is running and the host has left our descriptor alone.
int helper_process_socket(const struct helper_process *process);
