#include "agent/cli/attach/target_files.h"

#include <dirent.h>
#include <errno.h>
#include <grp.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "native/base/clock.h"
#include "native/base/hash.h"

static bool try_to_assume(const struct target *target, struct identity *outer) {
    *outer = (struct identity){.gid = getegid()};
    if (geteuid() != 0 || (target->uid == 0 && target->gid == outer->gid))
        return true;
    int count = MAX(getgroups(0, NULL), 0);
    outer->groups = calloc((size_t)count + 1, sizeof *outer->groups);
    outer->is_changed =
        outer->groups && (outer->group_count = getgroups(count, outer->groups)) >= 0;
    return outer->is_changed && setgroups(target->groups.count, target->groups.items) == 0 &&
           setegid(target->gid) == 0 && seteuid(target->uid) == 0;
}

struct identity identity_assume(const struct target *target) {
    struct identity outer;
    if (!try_to_assume(target, &outer)) { // target_check_rights has seen it work
        fprintf(stderr, "straddle: cannot act as user %u: %s\n", target->uid, strerror(errno));
        exit(EXIT_FAILURE);
    }
    return outer;
}

void identity_restore(struct identity *outer) {
    int cause = errno;
    // What fails here has not been changed either.
    if (outer->is_changed && seteuid(0) == 0 && setegid(outer->gid) == 0)
        setgroups((size_t)outer->group_count, outer->groups);
    free(outer->groups);
    errno = cause;
}

bool target_check_rights(const struct target *target, struct error *error) {
    if (geteuid() != 0 && geteuid() != target->uid)
        return error_set(error,
                         "process %d belongs to user %s; run this as that user, or with sudo",
                         target->pid, target_user(target));
    if (geteuid() != 0 && getegid() != target->gid)
        return error_set(error,
                         "process %d runs with group %u, and you with %u; run this with that "
                         "group, by `sg`, or with sudo",
                         target->pid, target->gid, getegid());
    if (target->root_fd < 0 && target->state == 'Z')
        return error_set(error,
                         "the first thread of process %d has ended, so /proc hides its files; "
                         "start it with `straddle run`",
                         target->pid);
    if (target->root_fd < 0)
        return error_set(error, "may not look into process %d, at /proc/%d/root; %s", target->pid,
                         target->pid,
                         geteuid() == 0 ? "root needs CAP_SYS_PTRACE for that, which a container "
                                          "gets by --cap-add SYS_PTRACE; or run this as its user"
                                        : "it has privileges that you lack, so use sudo");
    CLEANUP(identity_restore) struct identity outer;
    return try_to_assume(target, &outer) ||
           error_set(error, "cannot act as user %s: %s; run this as that user", target_user(target),
                     strerror(errno));
}

static bool is_same_file(int left, int right) {
    struct stat a;
    struct stat b;
    return fstat(left, &a) == 0 && fstat(right, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

static bool move_to(int *at, int next) {
    if (next < 0)
        return false;
    close(*at);
    *at = next;
    return true;
}

// openat2 can confine a path too, but needs Linux 5.6, and cannot tell whose a link is.
int files_open_under(int root_fd, const char *path, int flags, uid_t distrusted) {
    enum {
        MOST_LINKS = 40
    };
    const int step_flags = O_PATH | O_NOFOLLOW | O_CLOEXEC;
    const int last_flags = (flags & ~O_CREAT) | O_NOFOLLOW | O_CLOEXEC | O_NONBLOCK | O_NOCTTY;
    AUTO_CLOSE int at = openat(root_fd, ".", step_flags);
    AUTO_FREE char *left = strdup(path);
    char *rest = left;
    for (int links = 0; at >= 0 && rest;) {
        const char *name = strsep(&rest, "/");
        if (!*name || (strcmp(name, "..") == 0 && is_same_file(at, root_fd)))
            name = ".";
        if (flags & O_CREAT && faccessat(at, name, F_OK, 0) != 0 && mkdirat(at, name, 0777) != 0 &&
            errno != EEXIST)
            return -1;
        AUTO_CLOSE int found = openat(at, name, step_flags);
        struct stat status;
        if (found < 0 || fstat(found, &status) != 0)
            return -1;
        if (!S_ISLNK(status.st_mode)) {
            if (!rest)
                return openat(at, name, last_flags);
            if (!move_to(&at, openat(found, ".", step_flags)))
                return -1;
            continue;
        }
        char link[4096] = "";
        char *joined;
        errno = ELOOP;
        if (++links > MOST_LINKS || status.st_uid == distrusted ||
            readlinkat(found, "", link, sizeof link - 1) < 0 ||
            (*link == '/' && !move_to(&at, openat(root_fd, ".", step_flags))) ||
            asprintf(&joined, "%s%s%s", link, rest ? "/" : "", rest ? rest : "") < 0)
            return -1;
        free(left);
        rest = left = joined;
    }
    return -1;
}

int target_open(const struct target *target, const char *path, int flags) {
    SCOPED_AS_TARGET(target);
    return files_open_under(target->root_fd, path, flags, (uid_t)-1);
}

bool target_read_file(const struct target *target, const char *path, struct buffer *content) {
    AUTO_CLOSE int fd = target_open(target, path, O_RDONLY);
    struct stat status;
    content->size = 0;
    if (fd < 0 || fstat(fd, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size > 4 << 20)
        return false;
    char piece[16384];
    for (ssize_t size;
         content->size < (size_t)status.st_size && (size = read(fd, piece, sizeof piece)) > 0;)
        buffer_add(content, piece, (size_t)size);
    return !content->failed;
}

bool target_sees(const struct target *target, const char *path, int flags, int fd) {
    AUTO_CLOSE int its = target_open(target, path, flags);
    return its >= 0 && is_same_file(its, fd);
}

int files_create_unique(int folder_fd, mode_t mode, struct buffer *name) {
    int fd;
    do {
        name->size = 0;
        buffer_printf(name, ".straddle-%016" PRIx64,
                      hash_add((uint64_t)clock_ns(CLOCK_REALTIME), (uint64_t)getpid()));
        fd = openat(folder_fd, buffer_text(name), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    } while (fd < 0 && errno == EEXIST);
    return fd;
}

bool target_can_write_in(const struct target *target, int folder_fd) {
    SCOPED_AS_TARGET(target);
    AUTO_BUFFER struct buffer name = {0};
    AUTO_CLOSE int fd = files_create_unique(folder_fd, 0600, &name);
    return fd >= 0 && unlinkat(folder_fd, buffer_text(&name), 0) == 0;
}

bool files_copy(int from, int to) {
    char bytes[65536];
    for (off_t done = 0;;) {
        ssize_t size = pread(from, bytes, sizeof bytes, done);
        if (size <= 0)
            return size == 0;
        if (!buffer_write(&(struct buffer){.data = bytes, .size = (size_t)size}, to))
            return false;
        done += size;
    }
}

// Returns why it cannot be in `place`, or NULL.
static const char *open_folder(struct target_folder *folder, const struct target *target,
                               const char *place, const char *name, enum folder_use use) {
    AUTO_CLOSE int parent = target_open(target, place, O_PATH | O_DIRECTORY);
    struct statvfs mount;
    if (parent < 0 || fstatvfs(parent, &mount) != 0)
        return strerror(errno);
    if (use == FOLDER_FOR_CODE && mount.f_flag & ST_NOEXEC)
        return "mounted noexec";
    if (mount.f_flag & ST_RDONLY)
        return strerror(EROFS);
    SCOPED_AS_TARGET(target);
    folder->is_new = mkdirat(parent, name, 0700) == 0;
    if (!folder->is_new && errno != EEXIST)
        return strerror(errno);
    AUTO_CLOSE int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0)
        return strerror(errno);
    if (status.st_uid != target->uid || status.st_mode & 022)
        return "another user has taken the name";
    folder->fd = fcntl(fd, F_DUPFD_CLOEXEC, 3);
    folder->parent_fd = fcntl(parent, F_DUPFD_CLOEXEC, 3);
    buffer_printf(&folder->path, "%s/%s", strcmp(place, "/") == 0 ? "" : place, name);
    return NULL;
}

bool target_folder_init(struct target_folder *folder, const struct target *target, const char *key,
                        enum folder_use use, struct error *error) {
    char name[160];
    snprintf(name, sizeof name, ".straddle-%u-%s", target->uid, key);
    char current[1024] = "";
    bool has_current = readlinkat(target->proc_fd, "cwd", current, sizeof current - 1) > 0;
    const char *places[] = {use == FOLDER_FOR_BULK ? "/var/tmp" : "/tmp",
                            use == FOLDER_FOR_BULK ? "/tmp" : "/var/tmp", "/dev/shm", current};
    AUTO_BUFFER struct buffer causes = {0};
    for (size_t i = 0; i < ARRAY_LEN(places) - !has_current; i++) {
        const char *cause = open_folder(folder, target, places[i], name, use);
        if (!cause)
            return true;
        buffer_printf(&causes, "%s%s: %s", i ? "; " : "", places[i], cause);
    }
    return error_set(error, "process %d has no folder to %s (%s); %s", target->pid,
                     use == FOLDER_FOR_CODE ? "load the profiler from" : "write to",
                     buffer_text(&causes),
                     use == FOLDER_FOR_CODE
                         ? "put libstraddle.so where it can load it, and name that with --libpath"
                         : "give it a /tmp that it can write");
}

void target_folder_deinit(struct target_folder *folder) {
    if (folder->path.size > 0) {
        cleanup_close(&folder->fd);
        cleanup_close(&folder->parent_fd);
    }
    buffer_deinit(&folder->path);
}

bool target_folder_add(const struct target_folder *folder, const struct target *target,
                       const char *name, int from, struct error *error) {
    SCOPED_AS_TARGET(target);
    AUTO_BUFFER struct buffer temporary = {0};
    AUTO_CLOSE int to = files_create_unique(folder->fd, 0700, &temporary);
    if (to >= 0 && files_copy(from, to) &&
        renameat(folder->fd, buffer_text(&temporary), folder->fd, name) == 0)
        return true;
    error_set(error, "cannot copy %s into %.*s of process %d: %s", name, (int)folder->path.size,
              folder->path.data, target->pid, strerror(errno));
    unlinkat(folder->fd, buffer_text(&temporary), 0);
    return false;
}

void target_folder_empty(const struct target_folder *folder, const struct target *target) {
    SCOPED_AS_TARGET(target);
    struct dirent **entries;
    int count = folder->path.size ? scandirat(folder->fd, ".", &entries, NULL, NULL) : -1;
    for (int i = 0; i < count; i++) {
        unlinkat(folder->fd, entries[i]->d_name, 0);
        free(entries[i]);
    }
    if (count >= 0)
        free(entries);
}

void target_folder_remove(struct target_folder *folder, const struct target *target) {
    SCOPED_AS_TARGET(target);
    if (folder->path.size > 0)
        unlinkat(folder->parent_fd, strrchr(buffer_text(&folder->path), '/') + 1, AT_REMOVEDIR);
}
