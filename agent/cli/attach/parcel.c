#include "agent/cli/attach/parcel.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <regex.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

#include "agent/options/path.h"
#include "native/base/hash.h"

// A loop's file that is not the newest, and has not changed for this long, is finished.
#define SETTLED_S 60

bool parcel_expand(struct buffer *destination, const char *name, pid_t pid, bool loops,
                   struct error *error) {
    AUTO_BUFFER struct buffer pattern = {0};
    if (!*name)
        return error_set(error, "-f needs a file name");
    for (const char *at = strcmp(name, "-") == 0 ? PARCEL_STDOUT : name; *at; at++) {
        char field = (char)(*at == '%' ? at[1] : '\0');
        if (field == 'p')
            buffer_printf(&pattern, "%d", pid);
        else if (loops && (field == 't' || field == 'n'))
            buffer_printf(&pattern, "%c%c", PARCEL_FIELD, field);
        else
            buffer_add(&pattern, at, field ? 2 : 1);
        at += field != '\0';
    }
    return path_expand(destination, buffer_text(&pattern), 0, error);
}

static void add_pattern(struct buffer *out, const char *path) {
    for (; *path; path++)
        if (*path == '%' || *path == PARCEL_FIELD)
            buffer_add_text(out, *path == '%' ? "%%" : "%");
        else
            buffer_add_byte(out, *path);
}

static const char *file_name(struct parcel *parcel) {
    return strrchr(buffer_text(&parcel->destination), '/') + 1;
}

// The target's user must not steer what root writes.
static uid_t distrusted_user(const struct target *target) {
    return geteuid() == 0 && target->uid != 0 ? target->uid : (uid_t)-1;
}

static int open_ours(const struct target *target, const char *path, int flags) {
    AUTO_CLOSE int root = open("/", O_PATH | O_CLOEXEC);
    return files_open_under(root, path, flags, distrusted_user(target));
}

static bool fail_to_write(const struct target *target, const char *path, struct error *error) {
    if (errno == ELOOP && distrusted_user(target) != (uid_t)-1)
        return error_set(error,
                         "cannot write %s: it leads through a link that belongs to user %s; give "
                         "the real path",
                         path, target_user(target));
    return error_set(error, "cannot write %s: %s", path, strerror(errno));
}

// Returns -1 unless `path` names one of our descriptors.
static int named_descriptor(const char *path) {
    static const char *const folders[] = {"/dev/fd/", "/proc/self/fd/"};
    for (size_t i = 0; i < ARRAY_LEN(folders); i++)
        if (strncmp(path, folders[i], strlen(folders[i])) == 0)
            return (int)strtol(path + strlen(folders[i]), NULL, 10);
    return strcmp(path, PARCEL_STDOUT) == 0   ? STDOUT_FILENO
           : strcmp(path, "/dev/stderr") == 0 ? STDERR_FILENO
                                              : -1;
}

static bool open_spool(struct parcel *parcel, const struct target *target, struct error *error) {
    // A later command finds the spool of a file again. That of a stream is this command's alone.
    uint64_t seed = hash_add(target->start_ticks, parcel->is_stream ? (uint64_t)getpid() : 0);
    char key[48];
    snprintf(key, sizeof key, "%d-%016" PRIx64, target->pid,
             hash_bytes(seed, parcel->destination.data, parcel->destination.size));
    if (!target_folder_init(&parcel->spool, target, key, FOLDER_FOR_DATA, error))
        return false;
    add_pattern(&parcel->pattern, buffer_text(&parcel->spool.path));
    add_pattern(&parcel->pattern, file_name(parcel) - 1);
    return true;
}

static bool open_stream(struct parcel *parcel, const struct target *target, struct error *error) {
    const char *path = buffer_text(&parcel->destination);
    int own = named_descriptor(path);
    parcel->is_stream = true;
    parcel->fd = own >= 0 ? fcntl(own, F_DUPFD_CLOEXEC, 3) : open_ours(target, path, O_WRONLY);
    if (parcel->fd < 0 || (own < 0 && fcntl(parcel->fd, F_SETFL, 0) != 0))
        return fail_to_write(target, path, error);
    return open_spool(parcel, target, error);
}

static bool target_can_write(const struct target *target, const char *folder, int folder_fd,
                             const char *path, int file_fd) {
    if (!target_sees(target, folder, O_PATH, folder_fd))
        return false;
    AUTO_CLOSE int its = target_open(target, folder, O_PATH); // its mount may be read-only
    return target_can_write_in(target, its) &&
           (file_fd < 0 || target_sees(target, path, O_WRONLY, file_fd));
}

static bool open_file(struct parcel *parcel, const struct target *target, int existing,
                      struct error *error) {
    const char *path = buffer_text(&parcel->destination);
    AUTO_FREE char *folder = strndup(path, strcspn(path, (char[]){PARCEL_FIELD, '\0'}));
    if (!folder)
        return error_set(error, "out of memory");
    strrchr(folder, '/')[1] = '\0';
    if ((parcel->fd = open_ours(target, folder, O_PATH | O_DIRECTORY | O_CREAT)) < 0)
        return fail_to_write(target, path, error);
    if (target_can_write(target, folder, parcel->fd, path, existing)) {
        add_pattern(&parcel->pattern, path);
        return true;
    }
    if (path + strlen(folder) != file_name(parcel))
        return error_set(error,
                         "process %d cannot write in %s, so %%t and %%n can be only in the file's "
                         "own name",
                         target->pid, folder);
    if (faccessat(parcel->fd, existing < 0 ? "." : file_name(parcel), W_OK, 0) != 0)
        return fail_to_write(target, path, error);
    return open_spool(parcel, target, error);
}

bool parcel_init(struct parcel *parcel, const struct target *target, const char *destination,
                 struct error *error) {
    *parcel = (struct parcel){.fd = -1};
    buffer_add_text(&parcel->destination, destination);
    if (named_descriptor(destination) >= 0)
        return open_stream(parcel, target, error);
    AUTO_CLOSE int existing = open_ours(target, destination, O_PATH);
    struct stat status = {.st_mode = S_IFREG};
    if (existing < 0 ? errno != ENOENT : fstat(existing, &status) != 0)
        return fail_to_write(target, destination, error);
    if (S_ISDIR(status.st_mode) || !*file_name(parcel))
        return error_set(error, "cannot write %s: it is a folder; add a file name", destination);
    if (!S_ISREG(status.st_mode))
        return open_stream(parcel, target, error);
    // Delivery would replace a link, and not the file that it leads to.
    AUTO_FREE char *real = lstat(destination, &status) == 0 && S_ISLNK(status.st_mode)
                               ? realpath(destination, NULL)
                               : NULL;
    if (real && !target_sees(target, destination, O_WRONLY, existing)) {
        parcel->destination.size = 0;
        buffer_add_text(&parcel->destination, real);
    }
    return open_file(parcel, target, existing, error);
}

void parcel_deinit(struct parcel *parcel) {
    buffer_deinit(&parcel->destination);
    buffer_deinit(&parcel->pattern);
    cleanup_close(&parcel->fd);
    parcel->fd = -1;
    target_folder_deinit(&parcel->spool);
    idmap_deinit(&parcel->delivered);
}

// The target chooses no name in our folder but by the digits of a field.
static bool matches(const char *pattern, const char *name) {
    AUTO_BUFFER struct buffer expression = {0};
    buffer_add_byte(&expression, '^');
    for (const char *at = pattern; *at; at++) {
        if (*at != PARCEL_FIELD || !at[1]) {
            buffer_printf(&expression, "%s%c", strchr("^$.[()|*+?{\\", *at) ? "\\" : "", *at);
            continue;
        }
        const char *closing = at[1] == 'n' && at[2] == '{' ? strchr(at, '}') : NULL;
        buffer_add_text(&expression, at[1] == 'n' ? "[0-9]+" : "[0-9]{8}-[0-9]{6}");
        at = closing ? closing : at + 1;
    }
    buffer_add_byte(&expression, '$');
    regex_t compiled;
    if (regcomp(&compiled, buffer_text(&expression), REG_EXTENDED | REG_NOSUB) != 0)
        return false;
    bool is_match = regexec(&compiled, name, 0, NULL, 0) == 0;
    regfree(&compiled);
    return is_match;
}

static uint64_t version_of(int fd) {
    struct stat status;
    if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size == 0)
        return 0;
    uint64_t words[] = {status.st_ino, (uint64_t)status.st_size, (uint64_t)status.st_mtim.tv_sec,
                        (uint64_t)status.st_mtim.tv_nsec};
    return hash_bytes(0, words, sizeof words);
}

// Returns false with errno set, to EAGAIN if the file changed.
static bool replace(struct parcel *parcel, const char *name, int from, bool last) {
    uint64_t version = version_of(from);
    AUTO_BUFFER struct buffer temporary = {0};
    AUTO_CLOSE int to = files_create_unique(parcel->fd, 0666, &temporary);
    struct stat old;
    if (to >= 0 && fstatat(parcel->fd, name, &old, AT_SYMLINK_NOFOLLOW) == 0 &&
        S_ISREG(old.st_mode))
        fchmod(to, old.st_mode & 0777);
    bool is_copied = to >= 0 && files_copy(from, to);
    if (is_copied && !last && version_of(from) != version)
        errno = EAGAIN;
    else if (is_copied && renameat(parcel->fd, buffer_text(&temporary), parcel->fd, name) == 0)
        return true;
    int cause = errno;
    unlinkat(parcel->fd, buffer_text(&temporary), 0);
    errno = cause;
    if (cause != EACCES && cause != EPERM && cause != EBUSY)
        return false;
    // A file in a closed folder, or that is a mount point, can be written but not replaced.
    AUTO_CLOSE int same =
        openat(parcel->fd, name, O_WRONLY | O_TRUNC | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    return same >= 0 && files_copy(from, same);
}

static int open_spooled(struct parcel *parcel, const struct target *target, const char *name) {
    SCOPED_AS_TARGET(target);
    return openat(parcel->spool.fd, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
}

static bool deliver_file(struct parcel *parcel, const struct target *target, const char *name,
                         bool last, time_t settled) {
    AUTO_CLOSE int from = open_spooled(parcel, target, name);
    struct stat status;
    if (from < 0 || fstat(from, &status) != 0)
        return errno == ENOENT;
    uint64_t version = version_of(from);
    // An empty profile is a profile, but the agent's files are also empty for a moment at first.
    if (!S_ISREG(status.st_mode) || (version == 0 && !last))
        return true;
    if (last || !idmap_get(&parcel->delivered, version)) {
        if (!(parcel->is_stream ? files_copy(from, parcel->fd) : replace(parcel, name, from, last)))
            return errno == EAGAIN || errno == EPIPE;
        idmap_put(&parcel->delivered, version, 1);
    }
    SCOPED_AS_TARGET(target);
    if (status.st_mtime < settled && unlinkat(parcel->spool.fd, name, 0) == 0)
        idmap_remove(&parcel->delivered, version);
    return true;
}

bool parcel_deliver(struct parcel *parcel, const struct target *target, bool last,
                    struct error *error) {
    struct dirent **entries;
    int count = parcel_is_carried(parcel) && (last || !parcel->is_stream)
                    ? scandirat(parcel->spool.fd, ".", &entries, NULL, versionsort)
                    : -1;
    time_t newest = 0;
    for (int i = 0; i < count; i++) {
        struct stat status;
        if (matches(file_name(parcel), entries[i]->d_name) &&
            fstatat(parcel->spool.fd, entries[i]->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0)
            newest = MAX(newest, status.st_mtime);
    }
    bool loops = strchr(file_name(parcel), PARCEL_FIELD);
    bool is_done = true;
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        if (is_done && matches(file_name(parcel), name) &&
            !deliver_file(parcel, target, name, last, loops ? newest - SETTLED_S : 0))
            is_done = error_set(error, "cannot write %s: %s; the profile is at /proc/%d/root%s/%s",
                                buffer_text(&parcel->destination), strerror(errno), target->pid,
                                buffer_text(&parcel->spool.path), name);
        free(entries[i]);
    }
    if (count >= 0)
        free(entries);
    return is_done;
}

bool parcel_translate(struct parcel *parcel, const char *path, struct buffer *out) {
    size_t length = parcel->spool.path.size;
    if (length == 0 || strncmp(path, parcel->spool.path.data, length) != 0 || path[length] != '/')
        return false;
    const char *name = file_name(parcel);
    buffer_add(out, parcel->destination.data, (size_t)(name - parcel->destination.data));
    buffer_add_text(out, path + length + 1);
    return true;
}

void parcel_discard(struct parcel *parcel, const struct target *target) {
    target_folder_empty(&parcel->spool, target);
    target_folder_remove(&parcel->spool, target);
}

bool parcel_holds_jfr(struct parcel *parcel, const struct target *target) {
    AUTO_CLOSE int fd =
        parcel_is_carried(parcel) ? open_spooled(parcel, target, file_name(parcel)) : -1;
    char magic[4];
    return fd >= 0 && read(fd, magic, sizeof magic) == sizeof magic &&
           memcmp(magic, "FLR", sizeof magic) == 0;
}
