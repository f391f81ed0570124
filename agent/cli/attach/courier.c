#include "agent/cli/attach/courier.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "native/base/clock.h"

#define ROUND_NS NS_PER_S
#define LONGEST_FINISH_NS (35 * NS_PER_S) // of the agent, after its timeout

enum {
    THRIFT = 100, // copying takes at most one part in this many of a core
    POLL_US = 200000
};

bool parcels_add(struct parcels *parcels, const struct target *target, const char *destination,
                 struct error *error) {
    if (parcels->count == ARRAY_LEN(parcels->items))
        return error_set(error, "at most %zu files are allowed", parcels->count);
    return parcel_init(&parcels->items[parcels->count++], target, destination, error);
}

void parcels_deinit(struct parcels *parcels) {
    while (parcels->count > 0)
        parcel_deinit(&parcels->items[--parcels->count]);
}

bool parcels_are_carried(const struct parcels *parcels) {
    for (size_t i = 0; i < parcels->count; i++)
        if (parcel_is_carried(&parcels->items[i]))
            return true;
    return false;
}

void parcels_tend(struct parcels *parcels, const struct target *target) {
    if (clock_ns(CLOCK_MONOTONIC) < parcels->next_round_ns)
        return;
    int64_t before_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    struct error told_at_the_end;
    for (size_t i = 0; i < parcels->count; i++)
        parcel_deliver(&parcels->items[i], target, false, &told_at_the_end);
    int64_t cost_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID) - before_ns;
    parcels->next_round_ns = clock_ns(CLOCK_MONOTONIC) + MAX(ROUND_NS, cost_ns * THRIFT);
}

bool parcels_deliver(struct parcels *parcels, const struct target *target, struct error *error) {
    bool is_done = true;
    for (size_t i = 0; i < parcels->count; i++)
        is_done &= parcel_deliver(&parcels->items[i], target, true, error);
    return is_done;
}

void parcels_discard(struct parcels *parcels, const struct target *target) {
    for (size_t i = 0; i < parcels->count; i++)
        parcel_discard(&parcels->items[i], target);
}

// A ticket holds the pid of the command that started its courier, or 0, and then the destinations
// as C strings.
static int open_ticket(const struct ticket *ticket, int flags) {
    AUTO_FREE char *folder =
        strndup(ticket->path, (size_t)(strrchr(ticket->path, '/') - ticket->path));
    if (!folder || (flags & O_CREAT && mkdir(folder, 0700) != 0 && errno != EEXIST))
        return -1;
    AUTO_CLOSE int folder_fd = open(folder, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;
    if (folder_fd < 0 || fstat(folder_fd, &status) != 0)
        return -1;
    errno = EPERM;
    int fd = status.st_uid == geteuid() && !(status.st_mode & 077)
                 ? openat(folder_fd, ticket->path + strlen(folder) + 1,
                          O_RDWR | O_NOFOLLOW | O_CLOEXEC | flags, 0600)
                 : -1;
    if (fd >= 0)
        flock(fd, LOCK_EX);
    return fd;
}

// A ticket outlasts a stop, so nobody may be there to remove it when its target ends. One that has
// a courier is that courier's to remove.
static void remove_old_tickets(const struct ticket *ticket) {
    int length = (int)(strrchr(ticket->path, '/') - ticket->path);
    struct ticket old = {.fd = -1};
    snprintf(old.path, sizeof old.path, "%.*s", length, ticket->path);
    DIR *all = opendir(old.path);
    for (const struct dirent *entry; all && (entry = readdir(all));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        pid_t owner;
        snprintf(old.path, sizeof old.path, "%.*s/%.40s", length, ticket->path, entry->d_name);
        if (pid > 0 && kill(pid, 0) != 0 && errno == ESRCH &&
            (old.fd = open_ticket(&old, 0)) >= 0 &&
            pread(old.fd, &owner, sizeof owner, 0) == sizeof owner && owner == 0)
            unlink(old.path);
        ticket_deinit(&old);
    }
    if (all)
        closedir(all);
}

bool ticket_init(struct ticket *ticket, const struct target *target, struct parcels *parcels,
                 struct error *error) {
    snprintf(ticket->path, sizeof ticket->path, "/tmp/.straddle-%u-tickets/%d-%" PRIu64, geteuid(),
             target->pid, target->start_ticks);
    ticket->fd = open_ticket(ticket, 0);
    pid_t owner = 0;
    ticket->is_active = ticket->fd >= 0 && pread(ticket->fd, &owner, sizeof owner, 0) > 0 && owner;
    char text[OPTIONS_FILE_LIMIT * 4096 + 1] = "";
    ssize_t size = ticket->fd < 0 ? 0 : pread(ticket->fd, text, sizeof text - 1, sizeof(pid_t));
    for (const char *at = text; at < text + size; at += strlen(at) + 1)
        if (!parcels_add(parcels, target, at, error))
            return false;
    return true;
}

void ticket_deinit(struct ticket *ticket) {
    if (ticket->fd >= 0)
        flock(ticket->fd, LOCK_UN);
    cleanup_close(&ticket->fd);
    ticket->fd = -1;
}

void ticket_cancel(struct ticket *ticket, bool keeps_parcels) {
    if (ticket->fd < 0 || (keeps_parcels && pwrite(ticket->fd, &(pid_t){0}, sizeof(pid_t), 0) > 0))
        return;
    unlink(ticket->path);
    ticket_deinit(ticket);
}

static bool is_ours(int fd, const struct parcels *parcels) {
    for (const struct parcel *parcel = parcels->items; parcel < parcels->items + parcels->count;
         parcel++)
        if (fd == parcel->fd || (parcel_is_carried(parcel) &&
                                 (fd == parcel->spool.fd || fd == parcel->spool.parent_fd)))
            return true;
    return false;
}

// Whoever reads the command's output waits for every copy of its descriptors to be closed.
static void leave_caller(const struct target *target, const struct parcels *parcels) {
    setsid();
    prctl(PR_SET_NAME, "straddle-carry");
    signal(SIGINT, SIG_DFL);
    signal(SIGTERM, SIG_DFL);
    DIR *all = opendir("/proc/self/fd");
    for (const struct dirent *entry; all && (entry = readdir(all));) {
        int fd = (int)strtol(entry->d_name, NULL, 10);
        if (fd != dirfd(all) && fd != target->proc_fd && fd != target->root_fd &&
            !is_ours(fd, parcels))
            close(fd);
    }
    if (all)
        closedir(all);
    (void)!chdir("/"); // or the caller's disk could not be unmounted
}

static void run_courier(struct ticket *ticket, const struct target *target, struct parcels *parcels,
                        pid_t starter, int64_t end_ns) {
    for (;; usleep(POLL_US)) {
        CLEANUP(ticket_deinit) struct ticket held = *ticket;
        pid_t owner = 0;
        if ((held.fd = open_ticket(ticket, 0)) < 0 || pread(held.fd, &owner, sizeof owner, 0) < 0 ||
            owner != starter)
            return;
        bool has_ended = target_has_ended(target);
        if (!has_ended && clock_ns(CLOCK_MONOTONIC) < end_ns) {
            parcels_tend(parcels, target);
            continue;
        }
        struct error nobody_listens;
        if (parcels_deliver(parcels, target, &nobody_listens) && has_ended)
            parcels_discard(parcels, target);
        ticket_cancel(&held, !has_ended);
        return;
    }
}

bool courier_start(struct ticket *ticket, const struct target *target, struct parcels *parcels,
                   int64_t timeout_ns, struct error *error) {
    pid_t starter = getpid();
    AUTO_BUFFER struct buffer text = {0};
    buffer_add(&text, &starter, sizeof starter);
    for (struct parcel *parcel = parcels->items; parcel < parcels->items + parcels->count; parcel++)
        if (parcel_is_carried(parcel))
            buffer_add(&text, buffer_text(&parcel->destination), parcel->destination.size + 1);
    if ((ticket->fd < 0 && (ticket->fd = open_ticket(ticket, O_CREAT)) < 0) ||
        ftruncate(ticket->fd, 0) != 0 || !buffer_write(&text, ticket->fd))
        return error_set(error, "cannot write %s: %s", ticket->path, strerror(errno));
    ticket_deinit(ticket);
    remove_old_tickets(ticket);
    fflush(NULL);
    // The child closes its end once it has its own session. Until then, what ends our process group
    // would end it too.
    int ends[2] = {-1, -1};
    pid_t child = pipe(ends) == 0 ? fork() : -1;
    if (child != 0) {
        error_set(error, "cannot start a process: %s", strerror(errno));
        cleanup_close(&ends[1]);
        AUTO_CLOSE int detached = ends[0];
        return child > 0 && read(detached, &(char){0}, 1) == 0;
    }
    leave_caller(target, parcels);
    run_courier(ticket, target, parcels, starter,
                timeout_ns ? clock_ns(CLOCK_MONOTONIC) + timeout_ns + LONGEST_FINISH_NS
                           : INT64_MAX);
    _exit(0);
}
