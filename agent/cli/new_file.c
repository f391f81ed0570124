#include "agent/cli/new_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "agent/options/path.h"

static int open_temporary(struct new_file *file, const struct stat *old) {
    const char *slash = strrchr(file->path, '/');
    buffer_printf(&file->temporary, "%.*s.straddle-XXXXXX",
                  slash ? (int)(slash + 1 - file->path) : 0, file->path);
    int fd = file->temporary.failed ? -1 : mkostemp(file->temporary.data, O_CLOEXEC);
    mode_t mask = umask(0);
    umask(mask);
    if (fd >= 0 && (fchmod(fd, old ? old->st_mode & 0777 : 0666 & ~mask) != 0 ||
                    (old && fchown(fd, old->st_uid, old->st_gid) != 0))) {
        // Only root can keep another's ownership, and some file systems have no modes.
    }
    if (fd < 0)
        file->temporary.size = 0;
    return fd;
}

bool new_file_open(struct new_file *file, const char *path, struct error *error) {
    bool is_stdout = strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0;
    *file = (struct new_file){is_stdout ? "standard output" : path, .fd = -1};
    struct stat old;
    bool exists = !is_stdout && stat(path, &old) == 0;
    if (is_stdout) {
        file->fd = dup(STDOUT_FILENO);
    } else if (!path_make_folders(path, error)) {
        return false;
    } else {
        file->path = exists ? realpath(path, NULL) : strdup(path);
        if (file->path && (!exists || (S_ISREG(old.st_mode) && access(path, W_OK) == 0)))
            file->fd = open_temporary(file, exists ? &old : NULL);
        if (file->fd < 0)
            file->fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    }
    file->is_open = file->fd >= 0;
    return file->is_open || error_set(error, "cannot write %s: %s", file->name, strerror(errno));
}

void new_file_write(struct new_file *file, const void *data, size_t size) {
    if (!file->failure && !buffer_write(&(struct buffer){(char *)data, size}, file->fd))
        file->failure = errno;
}

bool new_file_finish(struct new_file *file, struct error *error) {
    file->is_open = false;
    if (close(file->fd) != 0 && !file->failure)
        file->failure = errno;
    if (!file->failure && file->temporary.size > 0 &&
        rename(buffer_text(&file->temporary), file->path) != 0)
        file->failure = errno;
    if (file->failure)
        return error_set(error, "cannot write %s: %s", file->name, strerror(file->failure));
    file->temporary.size = 0;
    return true;
}

void new_file_deinit(struct new_file *file) {
    if (file->is_open)
        close(file->fd);
    if (file->temporary.size > 0)
        unlink(buffer_text(&file->temporary));
    buffer_deinit(&file->temporary);
    free(file->path);
}
