#include "agent/recorder/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "agent/recorder/path.h"
#include "native/base/log.h"

// Creates an empty file beside the output. Returns its descriptor, or -1 with errno set.
static int create_temporary(struct output *output, struct buffer *name) {
    const char *path = buffer_text(&output->path);
    buffer_add(name, path, (size_t)(strrchr(path, '/') - path));
    // Processes in different containers can share a folder and a pid, but hardly an address too.
    buffer_printf(name, "/.straddle-%d-%zx.tmp", getpid(), (size_t)output);
    return open(buffer_text(name), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
}

static bool can_create_temporary(struct output *output) {
    AUTO_BUFFER struct buffer name = {0};
    AUTO_CLOSE int fd = create_temporary(output, &name);
    return fd >= 0 && unlink(buffer_text(&name)) == 0;
}

static bool check_writable(struct output *output, struct error *error) {
    const char *path = buffer_text(&output->path);
    struct stat status;
    bool is_link = lstat(path, &status) == 0 && S_ISLNK(status.st_mode);
    bool exists = stat(path, &status) == 0;
    if (!exists && errno != ENOENT)
        return error_set(error, "cannot write %s: %s", path, strerror(errno));
    if (exists && S_ISDIR(status.st_mode))
        return error_set(error, "cannot write %s: it is a folder; add a file name", path);
    if (exists && !S_ISREG(status.st_mode) && output_needs_timeline(output))
        return error_set(error, "cannot write %s: JFR needs a regular file", path);

    // Links, devices, pipes and files in a closed folder are written in place.
    output->is_replaced =
        !is_link && (!exists || S_ISREG(status.st_mode)) && can_create_temporary(output);
    if (exists ? faccessat(AT_FDCWD, path, W_OK, AT_EACCESS) == 0 : output->is_replaced)
        return true;
    AUTO_CLOSE int fd = is_link && !exists ? open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666) : -1;
    return fd >= 0 || error_set(error, "cannot write %s: %s", path, strerror(errno));
}

bool output_init(struct output *output, const char *pattern, const struct format *format,
                 struct error *error) {
    *output = (struct output){.format = format ? format : format_by_path(pattern ? pattern : ""),
                              .fd = -1};
    if (!pattern)
        return !output_needs_timeline(output) ||
               error_set(error, "JFR needs a file: add file=profile.jfr");
    if (!path_expand(&output->path, pattern, error))
        return false;
    output->format = format ? format : format_by_path(buffer_text(&output->path));
    return path_make_folders(buffer_text(&output->path), error) && check_writable(output, error);
}

// The host may close all descriptors, and get ours for a file of its own.
static bool still_has_file(const struct output *output) {
    struct stat status;
    errno = EBADF;
    return output->fd >= 0 && fstat(output->fd, &status) == 0 &&
           status.st_dev == output->identity.st_dev && status.st_ino == output->identity.st_ino;
}

void output_deinit(struct output *output) {
    if (still_has_file(output))
        close(output->fd);
    jfr_writer_deinit(&output->jfr);
    buffer_deinit(&output->path);
}

static bool extend_jfr(struct output *output, const struct profile *profile, bool last) {
    if (output->fd < 0) {
        output->fd =
            open(buffer_text(&output->path), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
        if (output->fd < 0 || fstat(output->fd, &output->identity) != 0)
            return false;
    }
    return still_has_file(output) && jfr_writer_flush(&output->jfr, output->fd, profile, last);
}

static bool replace_file(struct output *output, const struct buffer *content) {
    const char *path = buffer_text(&output->path);
    AUTO_BUFFER struct buffer name = {0};
    struct error ignored;
    path_make_folders(path, &ignored); // in case the host has removed them
    AUTO_CLOSE int fd = create_temporary(output, &name);
    if (fd < 0)
        return false;
    struct stat old;
    if (stat(path, &old) == 0)
        fchmod(fd, old.st_mode & 0777);
    if (buffer_write(content, fd) && rename(buffer_text(&name), path) == 0)
        return true;
    int cause = errno;
    unlink(buffer_text(&name));
    errno = cause;
    return false;
}

static bool write_in_place(struct output *output, const struct buffer *content) {
    const char *path = buffer_text(&output->path);
    // /dev/stdout may lead to a file that the application has written to. A pipe without a reader
    // must not hold up the exit.
    int mode = strncmp(path, "/dev/", 5) == 0 ? O_APPEND : O_TRUNC;
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NONBLOCK | mode, 0666);
    return fd >= 0 && fcntl(fd, F_SETFL, mode) == 0 && buffer_write(content, fd);
}

static bool write_whole(struct output *output, const struct profile *profile,
                        const struct format_options *options) {
    AUTO_BUFFER struct buffer content = {0};
    content.failed |= !output->format->render(&content, profile, options);
    if (output->path.size == 0)
        return buffer_write(&content, log_descriptor());
    if (output->is_replaced && replace_file(output, &content))
        return true;
    // A file that is a mount point, or another user's in a sticky folder, cannot be replaced.
    return (!output->is_replaced || errno == EBUSY || errno == EPERM) &&
           write_in_place(output, &content);
}

bool output_write(struct output *output, const struct profile *profile,
                  const struct format_options *options, bool last) {
    bool is_jfr = output_needs_timeline(output);
    if (output->has_failed || (!is_jfr && !last))
        return false;
    if (is_jfr ? extend_jfr(output, profile, last) : write_whole(output, profile, options))
        return true;
    log_write(LOG_ERROR, "cannot write %s: %s%s",
              output->path.size ? buffer_text(&output->path) : "the profile", strerror(errno),
              output->jfr.size ? "; it keeps the samples up to now" : "");
    output->has_failed = true;
    return false;
}
