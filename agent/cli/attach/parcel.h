// The way of a profile from the target to the file that the caller named. If the target can write
// that file, it does. Otherwise it writes into a spool folder of its own, from which we deliver.
#pragma once

#include "agent/cli/attach/target_files.h"
#include "native/base/idmap.h"

// In a destination, this stands for the `%` of a field that the agent fills in for each file of a
// loop.
#define PARCEL_FIELD '\x01'
#define PARCEL_STDOUT "/dev/stdout"

struct parcel {
    struct buffer destination;  // absolute
    struct buffer pattern;      // what the agent is given
    bool is_stream;             // a pipe or a device, which gets the profile once
    int fd;                     // the stream, or else the destination's folder
    struct target_folder spool; // not open if the target writes the destination
    struct idmap delivered;     // the versions of files that were
};

// Appends the destination that `-f NAME` means: with our folder, our environment and our number for
// the process. With `loops`, %t and %n are left to the agent.
bool parcel_expand(struct buffer *destination, const char *name, pid_t pid, bool loops,
                   struct error *error);

// Makes sure that the destination can be written. Call parcel_deinit whatever the result.
bool parcel_init(struct parcel *parcel, const struct target *target, const char *destination,
                 struct error *error);
void parcel_deinit(struct parcel *parcel);

static inline bool parcel_is_carried(const struct parcel *parcel) {
    return parcel->spool.path.size > 0;
}

// Brings out what is new. Unless it is the `last` time, a file that changes meanwhile waits for the
// next. The destination is replaced in one step.
bool parcel_deliver(struct parcel *parcel, const struct target *target, bool last,
                    struct error *error);

// If the target's `path` is in this parcel's spool, appends where it is delivered to.
bool parcel_translate(struct parcel *parcel, const char *path, struct buffer *out);

// Removes the spool with all in it.
void parcel_discard(struct parcel *parcel, const struct target *target);
bool parcel_holds_jfr(struct parcel *parcel, const struct target *target);
