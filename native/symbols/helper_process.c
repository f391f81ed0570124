// A child without an exit signal is hidden from wait(), but exec gives it SIGCHLD back. So such a
// child starts the program and ends, which leaves the program to init. If the host is init, or a
// subreaper, the child stays instead.
//
// Both children share our memory, thread-local storage included, so that no page table is copied.
// They make only bare system calls.
#include "native/symbols/helper_process.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "native/base/pages.h"
#include "native/base/x86_64/bare_clone.h"

#ifndef SYS_close_range
#define SYS_close_range 436
#endif

#define IN_CHILD __attribute__((no_sanitize("address", "undefined")))

enum {
    STACK_SIZE = 1 << 15,
    DESCRIPTOR_LIMIT = 1 << 20, // to close one by one
    STOP_WAIT_MS = 1000
};

struct launch {
    char *const *arguments;
    char *const *environment;
    int socket;
    bool stays;
    int error_number;
    atomic_int is_pending; // cleared by the first child, or by the kernel when that ends
    _Alignas(16) char stacks[2][STACK_SIZE];
};

IN_CHILD static void close_from(int first) {
    if (syscall(SYS_close_range, first, ~0U, 0) == 0)
        return;
    long folder = syscall(SYS_openat, AT_FDCWD, "/proc/self/fd", O_RDONLY | O_DIRECTORY);
    struct rlimit limit;
    if (folder < 0 && syscall(SYS_getrlimit, RLIMIT_NOFILE, &limit) == 0)
        for (long fd = first; fd < (long)MIN(limit.rlim_max, (rlim_t)DESCRIPTOR_LIMIT); fd++)
            syscall(SYS_close, fd);
    _Alignas(struct dirent64) char entries[4096];
    for (long size; (size = syscall(SYS_getdents64, folder, entries, sizeof entries)) > 0;) {
        for (long at = 0; at < size; at += ((struct dirent64 *)(entries + at))->d_reclen) {
            long fd = 0;
            const char *digit = ((struct dirent64 *)(entries + at))->d_name;
            for (; *digit >= '0' && *digit <= '9'; digit++)
                fd = fd * 10 + (*digit - '0');
            if (!*digit && fd >= first && fd != folder)
                syscall(SYS_close, fd);
        }
    }
    syscall(SYS_close, folder);
}

IN_CHILD static int run_program(void *argument) {
    struct launch *launch = argument;
    syscall(SYS_execve, launch->arguments[0], launch->arguments, launch->environment);
    launch->error_number = errno;
    return 127;
}

IN_CHILD static int run_parent(void *argument) {
    struct launch *launch = argument;
    // Out of reach of the terminal's ^C, after which the host still has a profile to write.
    syscall(SYS_setsid);
    syscall(SYS_rt_sigaction, SIGCHLD, (uint64_t[4]){0}, NULL, sizeof(uint64_t));
    if (launch->socket != STDIN_FILENO)
        syscall(SYS_dup3, launch->socket, STDIN_FILENO, 0);
    syscall(SYS_fcntl, STDIN_FILENO, F_SETFD, 0);
    close_from(STDOUT_FILENO);
    syscall(SYS_openat, AT_FDCWD, "/dev/null", O_WRONLY);
    syscall(SYS_dup3, STDOUT_FILENO, STDERR_FILENO, 0);
    int pid = bare_clone(run_program, launch->stacks[1] + STACK_SIZE,
                         CLONE_VM | CLONE_VFORK | SIGCHLD, launch, NULL);
    if (pid < 0)
        launch->error_number = -pid;
    bool stays = launch->stays && !launch->error_number;
    if (stays) {
        syscall(SYS_close, STDIN_FILENO);
        syscall(SYS_prctl, PR_SET_NAME, "straddle-parent");
        launch->is_pending = 0;
        syscall(SYS_futex, &launch->is_pending, FUTEX_WAKE, 1);
    }
    if (pid > 0 && (stays || launch->error_number))
        syscall(SYS_wait4, pid, NULL, 0, NULL);
    // Not a return, whose stack check would read from a thread that may be gone.
    syscall(SYS_exit, 0);
    __builtin_unreachable();
}

static bool adopts_orphans(void) {
    int is_subreaper = 0;
    prctl(PR_GET_CHILD_SUBREAPER, &is_subreaper);
    return is_subreaper || getpid() == 1;
}

// Returns the first child, or a negative number.
static pid_t launch_children(struct launch *launch) {
    // The C library's own call would leave its private signals open.
    uint64_t all = UINT64_MAX;
    uint64_t before;
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all, &before, sizeof all);
    pid_t pid = bare_clone(run_parent, launch->stacks[0] + STACK_SIZE,
                           CLONE_VM | CLONE_CHILD_CLEARTID, launch, &launch->is_pending);
    if (pid < 0)
        launch->error_number = -pid;
    while (pid > 0 && launch->is_pending)
        syscall(SYS_futex, &launch->is_pending, FUTEX_WAIT, 1, NULL);
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &before, NULL, sizeof all);
    return pid;
}

static bool reap(pid_t pid, int flags) {
    pid_t reaped;
    while ((reaped = waitpid(pid, NULL, __WCLONE | flags)) < 0 && errno == EINTR)
        continue;
    return reaped != 0;
}

// A host that has closed a standard stream must not find our socket in its place.
static int move_up(int fd) {
    if (fd > STDERR_FILENO)
        return fd;
    int moved = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close(fd);
    return moved;
}

bool helper_process_start(struct helper_process *process, char *const *arguments,
                          char *const *environment, struct error *error) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends) != 0)
        return error_set(error, "cannot be started: %s", strerror(errno));
    AUTO_CLOSE int ours = move_up(ends[0]);
    AUTO_CLOSE int theirs = ends[1];
    struct stat status;
    struct launch *launch = fstat(ours, &status) == 0 ? pages_reserve(sizeof *launch) : NULL;
    if (!launch)
        return error_set(error, "cannot be started: %s", strerror(errno));
    launch->arguments = arguments;
    launch->environment = environment;
    launch->socket = theirs;
    launch->stays = adopts_orphans();
    launch->is_pending = 1;

    uid_t user = getuid();
    pid_t pid = launch_children(launch);
    int error_number = launch->error_number;
    if (error_number || !launch->stays) {
        if (pid > 0)
            reap(pid, 0);
        pages_release(launch, sizeof *launch);
        launch = NULL;
    }
    if (error_number)
        return error_set(error, "cannot be started from %s: %s", arguments[0],
                         strerror(error_number));
    *process = (struct helper_process){status.st_ino, ours, launch ? pid : 0, launch, user};
    ours = -1; // NOLINT(clang-analyzer-deadcode.DeadStores): its scope guard reads it
    return true;
}

int helper_process_socket(const struct helper_process *process) {
    struct stat status;
    bool is_ours = process->socket_inode && fstat(process->socket, &status) == 0 &&
                   S_ISSOCK(status.st_mode) && status.st_ino == process->socket_inode;
    return is_ours ? process->socket : -1;
}

void helper_process_stop(struct helper_process *process) {
    if (helper_process_socket(process) >= 0) {
        shutdown(process->socket, SHUT_RDWR); // a fork of the host may hold it too
        close(process->socket);
    }
    // If it does not end, it keeps its stack.
    for (int waited_ms = 0; process->parent && waited_ms < STOP_WAIT_MS; waited_ms++) {
        if (reap(process->parent, WNOHANG)) {
            pages_release(process->launch, sizeof *process->launch);
            break;
        }
        usleep(1000);
    }
    *process = (struct helper_process){0};
}
