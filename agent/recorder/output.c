#include "agent/recorder/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "agent/options/path.h"
#include "agent/recorder/notes.h"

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
    if (exists && !S_ISREG(status.st_mode) && output_is_streamed(output))
        return error_set(error, "cannot write %s: JFR needs a regular file", path);

    // Devices, pipes and files in a closed folder are written in place.
    output->is_regular = (!exists || S_ISREG(status.st_mode)) &&
                         strncmp(path, "/dev/std", 8) != 0 && strncmp(path, "/dev/fd/", 8) != 0 &&
                         strncmp(path, "/proc/", 6) != 0;
    AUTO_FREE char *target = is_link && output->is_regular ? realpath(path, NULL) : NULL;
    if (target) {
        output->path.size = 0;
        buffer_add_text(&output->path, target);
        path = buffer_text(&output->path);
    }
    output->is_replaced =
        (!is_link || target) && output->is_regular && can_create_temporary(output);
    if (exists ? faccessat(AT_FDCWD, path, W_OK, AT_EACCESS) == 0 : output->is_replaced)
        return true;
    AUTO_CLOSE int fd = is_link && !exists ? open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666) : -1;
    return fd >= 0 || error_set(error, "cannot write %s: %s", path, strerror(errno));
}

bool output_init(struct output *output, const char *pattern, unsigned number,
                 const struct format *format, struct error *error) {
    *output = (struct output){0};
    if (!path_expand(&output->path, pattern, number, error))
        return false;
    output->format = format ? format : format_by_path(buffer_text(&output->path));
    return path_make_folders(buffer_text(&output->path), error) && check_writable(output, error);
}

void output_release(struct output *output) {
    claim_release(&output->claim);
}

void output_deinit(struct output *output) {
    output_release(output);
    jfr_writer_deinit(&output->jfr);
    buffer_deinit(&output->path);
}

static bool take_file(struct output *output, struct profile *profile) {
    if (output->claim.is_held || !output->is_regular)
        return true;
    struct error ignored;
    path_make_folders(buffer_text(&output->path), &ignored); // in case the host has removed them
    AUTO_FREE char *wanted = strdup(buffer_text(&output->path));
    struct stat before = output->claim.identity;
    if (!wanted || !claim_take(&output->claim, &output->path))
        return false;
    if (strcmp(wanted, buffer_text(&output->path)) != 0)
        notes_add(
            profile, LOG_WARN,
            "another process is writing %s, so this one writes %s; %%p in a name keeps them apart",
            wanted, buffer_text(&output->path));
    const struct stat *now = &output->claim.identity;
    if (output->jfr.size > 0 &&
        (now->st_ino != before.st_ino || (uint64_t)now->st_size != output->jfr.size))
        jfr_writer_deinit(&output->jfr);
    return true;
}

static bool replace_file(struct output *output, const struct buffer *content) {
    const char *path = buffer_text(&output->path);
    AUTO_BUFFER struct buffer name = {0};
    struct error ignored;
    path_make_folders(path, &ignored);
    int fd = create_temporary(output, &name);
    if (fd < 0)
        return false;
    struct claim next;
    claim_init(&next, fd);
    struct stat old;
    if (stat(path, &old) == 0)
        fchmod(fd, old.st_mode & 0777);
    bool is_done = buffer_write(content, fd) && rename(buffer_text(&name), path) == 0;
    int cause = errno;
    claim_release(is_done ? &output->claim : &next);
    if (is_done)
        output->claim = next;
    else
        unlink(buffer_text(&name));
    errno = cause;
    return is_done;
}

static bool write_in_place(struct output *output, const struct buffer *content) {
    // /dev/stdout may lead to a file that the application has written to. A pipe without a reader
    // must not hold up the exit.
    int mode = output->is_regular ? O_TRUNC : O_APPEND;
    AUTO_CLOSE int fd =
        open(buffer_text(&output->path), O_WRONLY | O_CREAT | O_CLOEXEC | O_NONBLOCK | mode, 0666);
    return fd >= 0 && fcntl(fd, F_SETFL, mode) == 0 && buffer_write(content, fd);
}

static bool write_whole(struct output *output, const struct profile *profile,
                        const struct format_options *options, bool last) {
    AUTO_BUFFER struct buffer content = {0};
    content.failed |= !output->format->render(&content, profile, options);
    if (output->is_replaced && replace_file(output, &content))
        return true;
    // A file that is a mount point, or another user's in a sticky folder, cannot be replaced.
    if (output->is_replaced && errno != EBUSY && errno != EPERM)
        return false;
    output->is_replaced = false;
    return !last || write_in_place(output, &content);
}

// A new file takes the place of an old one only once its first chunk is whole.
static bool begin_jfr(struct output *output, const struct profile *profile, bool last) {
    AUTO_BUFFER struct buffer name = {0};
    int fd = output->is_replaced && output->claim.identity.st_size > 0
                 ? create_temporary(output, &name)
                 : -1;
    if (fd >= 0) {
        struct claim next;
        claim_init(&next, fd);
        fchmod(fd, output->claim.identity.st_mode & 0777);
        bool is_written = jfr_writer_flush(&output->jfr, fd, profile, last);
        int cause = errno;
        if (is_written && rename(buffer_text(&name), buffer_text(&output->path)) == 0) {
            claim_release(&output->claim);
            output->claim = next;
            return true;
        }
        unlink(buffer_text(&name));
        claim_release(&next);
        jfr_writer_deinit(&output->jfr);
        errno = cause;
        if (!is_written)
            return false;
    }
    return ftruncate(output->claim.fd, 0) == 0 &&
           jfr_writer_flush(&output->jfr, output->claim.fd, profile, last);
}

static bool extend_jfr(struct output *output, const struct profile *profile,
                       const struct options *options, bool last) {
    struct jfr_writer *writer = &output->jfr;
    if (!claim_is_intact(&output->claim))
        return false;
    if (writer->size == 0)
        return begin_jfr(output, profile, last);
    if (!jfr_writer_flush(writer, output->claim.fd, profile, last))
        return false;
    if ((options->chunk_size &&
         writer->size - writer->chunk_offset >= (uint64_t)options->chunk_size) ||
        profile->duration_ns - writer->chunk_start_ns >= options->chunk_ns)
        jfr_writer_end_chunk(writer, profile);
    return true;
}

bool output_write(struct output *output, struct profile *profile, const struct options *options,
                  bool last) {
    bool is_streamed = output_is_streamed(output);
    if (is_streamed && output->has_failed)
        return false;
    bool is_done = take_file(output, profile);
    if (is_done && is_streamed)
        is_done = extend_jfr(output, profile, options, last);
    else if (is_done && (last || output->is_replaced))
        is_done = write_whole(output, profile, &options->output, last);
    if (!is_done) {
        error_set(&output->failure, "cannot write %s: %s%s", buffer_text(&output->path),
                  strerror(errno), output->jfr.size ? "; it keeps the samples up to now" : "");
        if (!output->has_failed)
            log_write(LOG_ERROR, "%s", output->failure.message);
    }
    output->has_failed = !is_done;
    return is_done;
}

void output_append_jfr(struct output *output, const struct profile *profile, const char *path) {
    if (output->has_failed || !claim_is_intact(&output->claim))
        return;
    AUTO_CLOSE int from = open(path, O_RDONLY | O_CLOEXEC);
    int to = output->claim.fd;
    uint64_t end = output->jfr.size;
    char piece[8192];
    ssize_t size = -1;
    while (from >= 0 && (size = read(from, piece, sizeof piece)) > 0 &&
           pwrite(to, piece, (size_t)size, (off_t)end) == size)
        end += (uint64_t)size;
    if (size == 0) {
        output->jfr.size = end;
        jfr_writer_end_chunk(&output->jfr, profile);
        return;
    }
    log_write(LOG_ERROR, "cannot add the JDK's events to %s: %s", buffer_text(&output->path),
              strerror(errno));
    output->has_failed = ftruncate(to, (off_t)output->jfr.size) != 0;
}
