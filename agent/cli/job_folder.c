#include "agent/cli/job_folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

static const char chunks_suffix[] = ".chunks";

static bool is_named(const char *path, const char *pattern) {
    return fnmatch(pattern, basename(path), 0) == 0;
}

bool job_folder_names_executor(const char *path) {
    return is_named(path, "executor-*.jfr") || is_named(path, "executor-*.jfr.chunks");
}

static int is_chunks(const struct dirent *entry) {
    return is_named(entry->d_name, "[!.]*.jfr.chunks");
}

// Those that have not been joined yet, and have a chunk.
static bool list_chunks(const struct saved *saved, const char *folder, saved_paths *paths) {
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, is_chunks, versionsort);
    bool has_room = true;
    for (int i = 0; i < count; i++) {
        AUTO_BUFFER struct buffer path = {0};
        AUTO_SAVED_PATHS saved_paths chunks = {0};
        struct error ignored;
        buffer_printf(&path, "%s/%s", folder, entries[i]->d_name);
        free(entries[i]);
        AUTO_FREE char *joined = strndup(buffer_text(&path), path.size - strlen(chunks_suffix));
        if (joined && (access(joined, F_OK) == 0 ||
                       !saved_list(saved, buffer_text(&path), &chunks, &ignored)))
            continue;
        char *copy = strdup(buffer_text(&path));
        if (!joined || !copy || !VEC_PUSH(paths, copy)) {
            free(copy);
            has_room = false;
        }
    }
    free(entries);
    return has_room;
}

bool job_folder_list(const struct saved *saved, const char *path, saved_paths *paths,
                     struct error *error) {
    size_t first = paths->count;
    if (!list_chunks(saved, path, paths))
        return error_set(error, "out of memory");
    bool has_chunks = paths->count > first;
    if (!saved_list(saved, path, paths, error) && !has_chunks)
        return false;
    bool is_job = has_chunks;
    for (size_t i = first; i < paths->count; i++)
        is_job |=
            job_folder_names_executor(paths->items[i]) || is_named(paths->items[i], "driver.jfr");
    size_t kept = first;
    for (size_t i = first; i < paths->count; i++) {
        if (is_job && is_named(paths->items[i], "index.html"))
            free(paths->items[i]);
        else
            paths->items[kept++] = paths->items[i];
    }
    paths->count = kept;
    return true;
}

static bool append_file(int to, const char *path, struct error *error) {
    AUTO_CLOSE int from = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t size = -1;
    while (from >= 0 && (size = sendfile(to, from, NULL, 1 << 30)) > 0)
        continue;
    return size == 0 ||
           error_set(error, "cannot copy %s to a temporary file: %s", path, strerror(errno));
}

// A later chunk can take back samples of an earlier one, so they are read as one file.
bool job_folder_read(struct saved *saved, const char *path, struct profile *profile,
                     struct error *error) {
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISDIR(status.st_mode))
        return saved_read(saved, path, profile, error);
    AUTO_SAVED_PATHS saved_paths chunks = {0};
    if (!saved_list(saved, path, &chunks, error))
        return false;
    const char *folder = getenv("TMPDIR");
    AUTO_BUFFER struct buffer name = {0};
    buffer_printf(&name, "%s/%s-XXXXXX", folder && *folder ? folder : "/tmp", basename(path));
    if (!*buffer_text(&name) || name.failed)
        return error_set(error, "out of memory");
    AUTO_CLOSE int fd = mkostemp(name.data, O_CLOEXEC);
    if (fd < 0)
        return error_set(error, "cannot create %s: %s", name.data, strerror(errno));
    bool is_read = true;
    VEC_EACH (chunk, &chunks)
        is_read = is_read && append_file(fd, *chunk, error);
    is_read = is_read && saved_read(saved, name.data, profile, error);
    unlink(name.data);
    return is_read;
}
