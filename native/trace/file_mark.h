// Tells whether a probed file may have been written since. The kernel keeps the instruction that a
// probe replaced, and would put it into the new code.
#pragma once

#include <limits.h>
#include <sys/stat.h>

#include "native/base/util.h"

struct file_mark {
    char path[PATH_MAX]; // empty if it led to no file, which then cannot be written by that name
    struct stat status;
};

void file_mark_init(struct file_mark *mark, const char *path);

// Also true if the path no longer leads to the file, since we then cannot tell.
bool file_mark_is_stale(const struct file_mark *mark);

// For two marks of one file. A library that `may_have_stayed` loaded can lose a name or get another
// mode, and is still the same.
bool file_mark_differs(const struct file_mark *a, const struct file_mark *b, bool may_have_stayed);
