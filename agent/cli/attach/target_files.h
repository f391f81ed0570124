// Files as a target sees them: under its root, and with its user's rights and no more. For a
// program with one thread. What returns a descriptor returns -1 with errno set.
#pragma once

#include <fcntl.h>

#include "agent/cli/attach/target.h"

// If we are root, we are the target's user until the end of the scope.
#define SCOPED_AS_TARGET(target)                                                                   \
    struct identity outer_identity CLEANUP(identity_restore) __attribute__((unused)) =             \
        identity_assume(target)

struct identity {
    bool is_changed;
    gid_t gid;
    gid_t *groups;
    int group_count;
};

struct identity identity_assume(const struct target *target);
void identity_restore(struct identity *outer);

// Whether we have, or can take on, the rights that the rest needs.
bool target_check_rights(const struct target *target, struct error *error);

// Opens `path` as if `root_fd` were the root, so that no link leads out of it. A link that belongs
// to `distrusted` fails with ELOOP; pass -1 for nobody. O_CREAT creates every missing folder, and
// only folders.
int files_open_under(int root_fd, const char *path, int flags, uid_t distrusted);
int target_open(const struct target *target, const char *path, int flags);
// Replaces `content` by that of a regular file of at most 4 MB.
bool target_read_file(const struct target *target, const char *path, struct buffer *content);
// Whether the target finds, and can open with `flags`, the very file that `fd` is.
bool target_sees(const struct target *target, const char *path, int flags, int fd);
// Returns false with errno set.
bool target_can_write_in(const struct target *target, int folder_fd);

// Creates a file named `.straddle-RANDOM` with the rights that we have now, and replaces `name`.
int files_create_unique(int folder_fd, mode_t mode, struct buffer *name);
// Copies all of a regular file. Returns false with errno set.
bool files_copy(int from, int to);

enum folder_use {
    FOLDER_FOR_DATA,
    FOLDER_FOR_BULK, // rather on disk than in memory
    FOLDER_FOR_CODE,
};

// A folder that only the target's user can enter, in one of its temp folders. Once open, it
// outlives the target's namespace.
struct target_folder {
    struct buffer path; // as the target sees it; empty if the folder is not open
    int fd;
    int parent_fd;
    bool is_new; // we made it
};

#define AUTO_TARGET_FOLDER CLEANUP(target_folder_deinit)

// Opens or creates the folder `.straddle-UID-KEY`. `folder` must be zeroed.
bool target_folder_init(struct target_folder *folder, const struct target *target, const char *key,
                        enum folder_use use, struct error *error);
void target_folder_deinit(struct target_folder *folder);
// Copies a file of ours into it, in one step.
bool target_folder_add(const struct target_folder *folder, const struct target *target,
                       const char *name, int from, struct error *error);
void target_folder_empty(const struct target_folder *folder, const struct target *target);
// Does nothing unless it is empty.
void target_folder_remove(struct target_folder *folder, const struct target *target);
