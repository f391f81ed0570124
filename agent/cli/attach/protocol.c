#include "agent/cli/attach/protocol.h"

#include <dirent.h>
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "agent/cli/attach/target_files.h"
#include "native/base/clock.h"

#define BECOMING_JAVA_NS (2 * NS_PER_S) // a process this young may be about to run `java`
#define LONGEST_START_NS (20 * NS_PER_S)
#define LONGEST_LISTEN_NS (30 * NS_PER_S)
#define LONGEST_ANSWER_NS (120 * NS_PER_S)

enum {
    LONGEST_ARGUMENT = 1024,
    POLL_US = 5000
};

static bool explain_no_jvm(const struct target *target, struct error *error) {
    java_processes list = {0};
    java_list(&list);
    char remedy[400] = "`straddle ps` lists the JVMs";
    VEC_EACH (process, &list)
        if (process->parent == target->pid || process->own_pid == target->pid)
            snprintf(remedy, sizeof remedy, "did you mean %d (%s), which %s?", process->pid,
                     process->java.main,
                     process->parent == target->pid ? "is its child"
                                                    : "has that number in its container");
    VEC_DEINIT(&list);
    return error_set(error, "process %d (%s) is not a JVM, and attaching needs one; %s",
                     target->pid, target->name, remedy);
}

// A host may load libjvm and start no JVM, and have a SIGQUIT handler of its own that ends it.
static bool has_started(const struct target *target, const struct java *java) {
    // This thread starts after the one that takes signals, on JDK 8 to 25.
    return java->has_started || target_has_thread(target, "Service Thread") ||
           // Early builds of JDK 8 do not name their threads.
           (!java->has_counters && java->major == 8 && strcmp(target->name, "java") == 0 &&
            target->catches_quit && !target_has_thread(target, "VM Thread"));
}

static bool wait_for_jvm(struct target *target, struct java *java, struct error *error) {
    for (int64_t end_ns = clock_ns(CLOCK_MONOTONIC) + LONGEST_START_NS;; usleep(4 * POLL_US)) {
        if (!target_refresh(target))
            return error_set(error, "process %d has ended", target->pid);
        int64_t age_ns = target_age_ns(target);
        bool is_late = clock_ns(CLOCK_MONOTONIC) > end_ns;
        bool is_launcher = strcmp(target->name, "java") == 0;
        // Who it belongs to may change too, as under `sudo -u`.
        if (!is_launcher && !java_is_in(target) && age_ns < BECOMING_JAVA_NS && !is_late)
            continue;
        if (!target_check_rights(target, error))
            return false;
        if (target->state == 'T')
            return error_set(error, "process %d is stopped; let it go on with `kill -CONT %d`",
                             target->pid, target->pid);
        if (target_find_library(target, "libj9vm"))
            return error_set(error, "process %d is an OpenJ9 JVM, and attaching needs HotSpot",
                             target->pid);
        if (!java_is_in(target)) {
            if (!is_launcher || age_ns > LONGEST_START_NS || is_late)
                return explain_no_jvm(target, error);
            continue;
        }
        java_inspect(java, target);
        if (has_started(target, java) && target_refresh(target)) {
            java_inspect(java, target); // what was read during the start may be out of date
            java->ignores_signals |= target_has_thread(target, "VM Thread") &&
                                     !target_has_thread(target, "Signal Dispatch");
            return true;
        }
        if (is_late || (!is_launcher && age_ns > LONGEST_START_NS))
            return error_set(
                error,
                "process %d has loaded libjvm.so, but has not started a JVM; try again once it has",
                target->pid);
    }
}

// Returns -1 unless the target itself listens there. JVMs in different PID namespaces can share a
// /tmp and a number.
static int connect_to(const struct target *target) {
    char path[48];
    snprintf(path, sizeof path, "/tmp/.java_pid%d", target->own_pid);
    AUTO_CLOSE int file = target_open(target, path, O_PATH);
    struct stat status;
    if (file < 0 || fstat(file, &status) != 0 || !S_ISSOCK(status.st_mode) ||
        status.st_uid != target->uid)
        return -1;
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d", file);
    SCOPED_AS_TARGET(target);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    struct timeval patience = {.tv_sec = LONGEST_LISTEN_NS / NS_PER_S};
    struct ucred peer;
    socklen_t size = sizeof peer;
    if (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience) == 0 &&
        connect(fd, (struct sockaddr *)&address, sizeof address) == 0 &&
        getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.pid == target->pid)
        return fd;
    cleanup_close(&fd);
    return -1;
}

// Once its listener runs, a JVM takes SIGQUIT as a request only to make a missing socket again.
static bool check_listener(const struct target *target, const struct java *java,
                           struct error *error) {
    if (!target_has_thread(target, "Attach Listener"))
        return true;
    char path[48];
    snprintf(path, sizeof path, "/tmp/.java_pid%d", target->own_pid);
    AUTO_CLOSE int file = target_open(target, path, O_PATH);
    if (file >= 0)
        return error_set(error,
                         "%s is no longer the attach socket of process %d, as when JVMs with one "
                         "number share a /tmp; remove that file, and try again",
                         path, target->pid);
    return ((java->major == 0 || java->major >= 11) && !java->ignores_signals) ||
           error_set(error,
                     "the attach socket %s of process %d was deleted, as by a cleaner of /tmp, and "
                     "%s cannot make it again; restart the JVM",
                     path, target->pid,
                     java->ignores_signals ? "with -Xrs it" : "a JVM before JDK 11");
}

static bool check_signal(const struct target *target, const struct java *java,
                         struct error *error) {
    AUTO_CLOSE int folder = target_open(target, "/tmp", O_PATH | O_DIRECTORY);
    if (folder < 0 || !target_can_write_in(target, folder))
        return error_set(error,
                         "process %d cannot make its attach socket in its /tmp: %s; give it a /tmp "
                         "that it can write, or start it with -agentpath",
                         target->pid, strerror(errno));
    if (!check_listener(target, java, error))
        return false;
    return (target->catches_quit && !java->ignores_signals) ||
           error_set(
               error,
               "process %d has no attach socket, and cannot be asked for one, because its JVM "
               "does not handle SIGQUIT, as with -Xrs; restart it without that",
               target->pid);
}

bool protocol_check(struct target *target, struct java *java, struct error *error) {
    if (!wait_for_jvm(target, java, error))
        return false;
    if (java->refuses_attach)
        return error_set(error,
                         "process %d runs with -XX:+DisableAttachMechanism; restart it without "
                         "that, or with -agentpath",
                         target->pid);
    // The JVM may be making its socket just now, for another tool or as it starts.
    for (int tries = 0;; tries++) {
        AUTO_CLOSE int fd = connect_to(target);
        if (fd >= 0 || check_signal(target, java, error))
            return true;
        if (tries >= 10 && target_age_ns(target) > 2 * BECOMING_JAVA_NS)
            return false;
        usleep(10 * POLL_US);
    }
}

// The lock keeps a second command from signalling a JVM that already listens.
static int open_trigger(const struct target *target, int folder, const char *name) {
    SCOPED_AS_TARGET(target);
    int fd = openat(folder, name, O_RDONLY | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
    struct stat status;
    if (fd >= 0 && (fstat(fd, &status) != 0 || status.st_uid != target->uid)) {
        close(fd);
        errno = EEXIST;
        return -1;
    }
    for (int64_t end_ns = clock_ns(CLOCK_MONOTONIC) + LONGEST_LISTEN_NS;
         fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK &&
         clock_ns(CLOCK_MONOTONIC) < end_ns;)
        usleep(POLL_US);
    return fd;
}

static int signal_and_connect(struct target *target, const struct java *java, struct error *error) {
    if (!target_refresh(target) || !java_is_in(target))
        return error_set(error, "process %d has ended", target->pid), -1;
    if (!check_signal(target, java, error))
        return -1;
    if (!target_signal(target, SIGQUIT))
        return error_set(error, "cannot signal process %d: %s", target->pid, strerror(errno)), -1;
    for (int64_t end_ns = clock_ns(CLOCK_MONOTONIC) + LONGEST_LISTEN_NS;
         clock_ns(CLOCK_MONOTONIC) < end_ns; usleep(POLL_US)) {
        int fd = connect_to(target);
        if (fd >= 0)
            return fd;
        if (target_has_ended(target))
            return error_set(error, "process %d has ended", target->pid), -1;
    }
    error_set(
        error,
        "process %d did not open its attach socket within %d s; it may be frozen or in a long "
        "pause, or the application has taken SIGQUIT for itself; try again, or restart it "
        "with -XX:+StartAttachListener",
        target->pid, (int)(LONGEST_LISTEN_NS / NS_PER_S));
    return -1;
}

static int start_listener(struct target *target, const struct java *java, struct error *error) {
    char name[32];
    snprintf(name, sizeof name, ".attach_pid%d", target->own_pid);
    AUTO_CLOSE int folder = target_open(target, "/tmp", O_PATH | O_DIRECTORY);
    for (;;) {
        AUTO_CLOSE int trigger = folder < 0 ? -1 : open_trigger(target, folder, name);
        struct stat status;
        if (trigger < 0 || fstat(trigger, &status) != 0)
            return error_set(error, "cannot create /tmp/%s for process %d: %s", name, target->pid,
                             strerror(errno)),
                   -1;
        int fd = connect_to(target);
        if (fd < 0 && status.st_nlink == 0) // the lock's last holder has removed it
            continue;
        if (fd < 0)
            fd = signal_and_connect(target, java, error);
        SCOPED_AS_TARGET(target);
        if (status.st_nlink > 0)
            unlinkat(folder, name, 0);
        return fd;
    }
}

static bool receive(const struct target *target, int fd, struct buffer *answer,
                    struct error *error) {
    for (int64_t end_ns = clock_ns(CLOCK_MONOTONIC) + LONGEST_ANSWER_NS;
         clock_ns(CLOCK_MONOTONIC) < end_ns;) {
        char piece[16384];
        if (poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, 1000) <= 0)
            continue;
        ssize_t size = read(fd, piece, sizeof piece);
        if (size <= 0)
            return answer->size > 0 ||
                   error_set(error, "process %d hung up without an answer; it may be ending",
                             target->pid);
        buffer_add(answer, piece, (size_t)size);
    }
    return error_set(error,
                     "process %d did not answer within %d s; it may be frozen, in a long pause, or "
                     "busy with another tool",
                     target->pid, (int)(LONGEST_ANSWER_NS / NS_PER_S));
}

bool protocol_run(struct target *target, const struct java *java, const char *const words[4],
                  long *code, struct buffer *answer, struct error *error) {
    AUTO_BUFFER struct buffer message = {0};
    buffer_add(&message, "1", 2);
    for (int i = 0; i < 4; i++) {
        if (strlen(words[i]) > LONGEST_ARGUMENT)
            return error_set(error, "the JVM takes at most %d bytes for '%.100s...'",
                             LONGEST_ARGUMENT, words[i]);
        buffer_add(&message, words[i], strlen(words[i]) + 1);
    }
    AUTO_CLOSE int fd = connect_to(target);
    if (fd < 0 && (fd = start_listener(target, java, error)) < 0)
        return false;
    if (send(fd, message.data, message.size, MSG_NOSIGNAL) != (ssize_t)message.size)
        return error_set(error, "cannot talk to process %d: %s", target->pid, strerror(errno));
    message.size = 0;
    if (!receive(target, fd, &message, error))
        return false;
    const char *text = buffer_text(&message);
    size_t skipped = MIN(strcspn(text, "\n") + 1, message.size);
    *code = strtol(text, NULL, 10);
    buffer_add(answer, text + skipped, message.size - skipped);
    return true;
}
