// Holds a file open and locked, so that no other live process's agent writes over it. The lock ends
// with the process, and works across containers.
#pragma once

#include <sys/stat.h>

#include "native/base/buffer.h"

// A zeroed one holds nothing.
struct claim {
    bool is_held;
    int fd;
    struct stat identity;
};

// Opens the file for writing, and creates it if need be, but leaves its content. If another process
// holds it, takes a name with our pid in it, and changes `path` to that. Returns false with errno
// set.
bool claim_take(struct claim *claim, struct buffer *path);

// Locks a file that is about to replace the claimed one, and takes over `fd`.
void claim_init(struct claim *claim, int fd);

// The host may close all descriptors, and get ours for a file of its own. Sets errno if not.
bool claim_is_intact(const struct claim *claim);
void claim_release(struct claim *claim);
