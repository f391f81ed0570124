#include "native/trace/file_mark.h"

#include <stdio.h>

void file_mark_init(struct file_mark *mark, const char *path) {
    snprintf(mark->path, sizeof mark->path, "%s", stat(path, &mark->status) == 0 ? path : "");
}

static bool is_same_time(struct timespec a, struct timespec b) {
    return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
}

static bool is_same_file(const struct stat *a, const struct stat *b) {
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static bool has_changed(const struct stat *a, const struct stat *b, bool may_have_stayed) {
    return a->st_size != b->st_size || !is_same_time(a->st_mtim, b->st_mtim) ||
           (!may_have_stayed && !is_same_time(a->st_ctim, b->st_ctim));
}

bool file_mark_is_stale(const struct file_mark *mark) {
    struct stat now;
    return *mark->path && (stat(mark->path, &now) != 0 || !is_same_file(&mark->status, &now) ||
                           has_changed(&mark->status, &now, false));
}

bool file_mark_differs(const struct file_mark *a, const struct file_mark *b, bool may_have_stayed) {
    return *a->path && *b->path && is_same_file(&a->status, &b->status) &&
           has_changed(&a->status, &b->status, may_have_stayed);
}
