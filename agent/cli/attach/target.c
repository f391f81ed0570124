#include "agent/cli/attach/target.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <pwd.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "native/base/clock.h"

bool target_read(const struct target *target, const char *name, struct buffer *content) {
    AUTO_CLOSE int fd = openat(target->proc_fd, name, O_RDONLY | O_CLOEXEC);
    char piece[16384];
    ssize_t size = -1;
    content->size = 0;
    while (fd >= 0 && (size = read(fd, piece, sizeof piece)) > 0)
        buffer_add(content, piece, (size_t)size);
    return size == 0 && !content->failed;
}

// What follows `name` in a status file.
static const char *field(struct buffer *status, const char *name) {
    char label[32];
    snprintf(label, sizeof label, "\n%s:\t", name);
    const char *found = strstr(buffer_text(status), label);
    return found ? found + strlen(label) : "";
}

// Reads the next number of a line. Returns false at the line's end.
static bool next_number(const char **at, unsigned long *number) {
    *at += strspn(*at, " \t");
    if (**at < '0' || **at > '9')
        return false;
    char *end;
    *number = strtoul(*at, &end, 10);
    *at = end;
    return true;
}

// Gives the line's last number if it has fewer.
static unsigned long nth_number(const char *line, unsigned position, unsigned long otherwise) {
    for (unsigned i = 0; i <= position && next_number(&line, &otherwise);)
        i++;
    return otherwise;
}

// The first thread may end before the others.
static bool shows_end(struct buffer *status) {
    char state = *field(status, "State");
    return (state == 'Z' || state == 'X') && nth_number(field(status, "Threads"), 0, 0) <= 1;
}

bool target_has_ended(const struct target *target) {
    AUTO_BUFFER struct buffer status = {0};
    return !target_read(target, "status", &status) || shows_end(&status);
}

static bool read_status(struct target *target) {
    AUTO_BUFFER struct buffer text = {0};
    if (!target_read(target, "status", &text) || shows_end(&text))
        return false;
    target->pid = (pid_t)nth_number(field(&text, "Tgid"), 0, 0);
    target->own_pid = (pid_t)nth_number(field(&text, "NStgid"), 64, (unsigned long)target->pid);
    target->parent = (pid_t)nth_number(field(&text, "PPid"), 0, 0);
    target->uid = (uid_t)nth_number(field(&text, "Uid"), 1, 0);
    target->gid = (gid_t)nth_number(field(&text, "Gid"), 1, 0);
    target->state = *field(&text, "State");
    target->thread_count = (unsigned)nth_number(field(&text, "Threads"), 0, 1);
    target->has_seccomp = nth_number(field(&text, "Seccomp"), 0, 0) != 0;
    target->catches_quit = strtoull(field(&text, "SigCgt"), NULL, 16) >> (SIGQUIT - 1) & 1;
    target->capabilities = strtoull(field(&text, "CapEff"), NULL, 16);
    target->groups.count = 0;
    unsigned long group;
    for (const char *at = field(&text, "Groups"); next_number(&at, &group);)
        if (!VEC_PUSH(&target->groups, (gid_t)group))
            break;
    return true;
}

// The line is `PID (NAME) STATE ...`, and the name may hold anything.
static bool read_stat(struct target *target) {
    enum {
        FIELDS_TO_START_TIME = 20
    };
    AUTO_BUFFER struct buffer text = {0};
    if (!target_read(target, "stat", &text))
        return false;
    const char *name = strchr(buffer_text(&text), '(');
    const char *at = strrchr(buffer_text(&text), ')');
    if (!name || !at)
        return false;
    snprintf(target->name, sizeof target->name, "%.*s", (int)(at - name - 1), name + 1);
    for (char *letter = target->name; *letter; letter++)
        if ((unsigned char)*letter < ' ')
            *letter = '?';
    for (int i = 0; at && i < FIELDS_TO_START_TIME; i++)
        at = strchr(at + 1, ' ');
    target->start_ticks = at ? strtoull(at, NULL, 10) : 0;
    return true;
}

static void forget_libraries(struct target *target) {
    VEC_EACH (library, &target->libraries)
        free(library->path);
    VEC_DEINIT(&target->libraries);
    buffer_deinit(&target->perf_data_path);
}

// The line is `START-END RIGHTS OFFSET DEVICE INODE PATH`. The path is from our root if the
// process's `root` is within ours.
static void add_mapping(struct target *target, char *line, const char *root) {
    static const char deleted[] = " (deleted)";
    char *path = strchr(line, '/');
    if (!path)
        return;
    struct target_library library = {.start = strtoull(line, &line, 16)};
    library.end = strtoull(line + 1, &line, 16);
    size_t length = strlen(path);
    library.is_deleted =
        length > strlen(deleted) && strcmp(path + length - strlen(deleted), deleted) == 0;
    if (library.is_deleted)
        path[length - strlen(deleted)] = '\0';
    if (strncmp(path, root, strlen(root)) == 0 && path[strlen(root)] == '/')
        path += strlen(root);
    if (strstr(path, "/hsperfdata_") && line[2] == 'w' && !library.is_deleted &&
        target->perf_data_path.size == 0)
        buffer_add_text(&target->perf_data_path, path);
    size_t count = target->libraries.count;
    if (line[3] != 'x' || (count > 0 && strcmp(target->libraries.items[count - 1].path, path) == 0))
        return;
    if ((library.path = strdup(path)) && !VEC_PUSH(&target->libraries, library))
        free(library.path);
}

static void read_maps(struct target *target) {
    AUTO_BUFFER struct buffer maps = {0};
    char root[4096] = "";
    forget_libraries(target);
    if (!target_read(target, "maps", &maps) || !*buffer_text(&maps) ||
        readlinkat(target->proc_fd, "root", root, sizeof root - 1) < 0)
        return;
    char *rest;
    for (char *line = strtok_r(maps.data, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest))
        add_mapping(target, line, root);
}

bool target_refresh(struct target *target) {
    if (!read_status(target) || !read_stat(target))
        return false;
    read_maps(target);
    int root_fd = openat(target->proc_fd, "root", O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (root_fd >= 0) {
        cleanup_close(&target->root_fd);
        target->root_fd = root_fd;
    }
    return true;
}

bool target_init(struct target *target, pid_t pid, struct error *error) {
    *target = TARGET_NONE;
    for (pid_t opened = 0; opened != pid; pid = target->pid) {
        char path[32];
        snprintf(path, sizeof path, "/proc/%d", opened = pid);
        target_deinit(target);
        target->proc_fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (target->proc_fd < 0)
            return error_set(error, "there is no process %d here; `straddle ps` lists the JVMs",
                             pid);
        if (!target_refresh(target))
            return error_set(error, "process %d has ended", pid);
    }
    return true;
}

void target_deinit(struct target *target) {
    cleanup_close(&target->proc_fd);
    cleanup_close(&target->root_fd);
    forget_libraries(target);
    VEC_DEINIT(&target->groups);
    *target = TARGET_NONE;
}

int64_t target_age_ns(const struct target *target) {
    return clock_ns(CLOCK_BOOTTIME) -
           (int64_t)target->start_ticks * (NS_PER_S / sysconf(_SC_CLK_TCK));
}

const struct target_library *target_find_library(const struct target *target, const char *prefix) {
    VEC_EACH (library, &target->libraries)
        if (strncmp(strrchr(library->path, '/') + 1, prefix, strlen(prefix)) == 0)
            return library;
    return NULL;
}

bool target_has_thread(const struct target *target, const char *name) {
    AUTO_BUFFER struct buffer found = {0};
    struct dirent **threads;
    int count = scandirat(target->proc_fd, "task", &threads, NULL, NULL);
    bool has_it = false;
    for (int i = 0; i < count; i++) {
        char path[300];
        snprintf(path, sizeof path, "task/%s/comm", threads[i]->d_name);
        has_it = has_it || (target_read(target, path, &found) && found.size == strlen(name) + 1 &&
                            memcmp(found.data, name, strlen(name)) == 0);
        free(threads[i]);
    }
    if (count >= 0)
        free(threads);
    return has_it;
}

bool target_shares_namespace(const struct target *target, const char *kind) {
    static const char self[] = "/proc/self/";
    char path[48];
    snprintf(path, sizeof path, "%sns/%s", self, kind);
    struct stat ours;
    struct stat its;
    return stat(path, &ours) != 0 || fstatat(target->proc_fd, path + strlen(self), &its, 0) != 0 ||
           ours.st_ino == its.st_ino;
}

bool target_signal(const struct target *target, int signo) {
    if (syscall(SYS_pidfd_send_signal, target->proc_fd, signo, NULL, 0) == 0)
        return true;
    // The call came with Linux 5.1, and some sandboxes refuse it.
    if (errno != ENOSYS && errno != EPERM)
        return false;
    bool has_ended = target_has_ended(target);
    errno = ESRCH;
    return !has_ended && kill(target->pid, signo) == 0;
}

const char *target_user(const struct target *target) {
    static char name[64];
    const struct passwd *user = getpwuid(target->uid);
    if (user)
        snprintf(name, sizeof name, "%s", user->pw_name);
    else
        snprintf(name, sizeof name, "%u", target->uid);
    return name;
}
