#include "agent/cli/run/child.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "native/base/buffer.h"
#include "native/base/clock.h"
#include "native/modules/elf_file.h"

char *child_find_program(const char *name) {
    if (strchr(name, '/'))
        return access(name, X_OK) == 0 ? strdup(name) : NULL;
    const char *folders = getenv("PATH") ? getenv("PATH") : "/bin:/usr/bin";
    for (const char *next = folders; next;
         next = strchr(next, ':') ? strchr(next, ':') + 1 : NULL) {
        AUTO_BUFFER struct buffer path = {0};
        int length = (int)strcspn(next, ":");
        struct stat status;
        buffer_printf(&path, "%.*s/%s", MAX(length, 1), length ? next : ".", name);
        if (stat(buffer_text(&path), &status) == 0 && S_ISREG(status.st_mode) &&
            access(buffer_text(&path), X_OK) == 0)
            return strdup(buffer_text(&path));
    }
    errno = ENOENT;
    return NULL;
}

bool child_takes_preload(const char *program) {
    struct stat status;
    struct elf_file file;
    if (stat(program, &status) == 0 && (status.st_mode & S_ISUID) && status.st_uid != getuid())
        return false;
    if (!elf_file_open(&file, program))
        return true; // a script
    Elf64_Phdr segment;
    bool has_loader = false;
    for (size_t i = 0; elf_file_segment(&file, i, &segment); i++)
        has_loader |= segment.p_type == PT_INTERP;
    elf_file_close(&file);
    return has_loader;
}

bool child_start(struct child *child, const char *program, char **arguments,
                 const char *const *environment, struct error *error) {
    static const int passed[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGTERM,
                                 SIGUSR1, SIGUSR2, SIGALRM, SIGCHLD};
    *child = (struct child){0};
    sigset_t before;
    sigemptyset(&child->awaited);
    for (size_t i = 0; i < ARRAY_LEN(passed); i++)
        sigaddset(&child->awaited, passed[i]);
    sigprocmask(SIG_BLOCK, &child->awaited, &before);
    sighandler_t on_child_end =
        signal(SIGCHLD, SIG_DFL); // if it is ignored, there is no status to wait for
    int report[2];
    if (pipe2(report, O_CLOEXEC) != 0 || (child->pid = fork()) < 0)
        return error_set(error, "cannot start %s: %s", program, strerror(errno));
    if (child->pid == 0) {
        for (; *environment; environment += 2)
            setenv(environment[0], environment[1], 1);
        signal(SIGCHLD, on_child_end);
        sigprocmask(SIG_SETMASK, &before, NULL);
        execvp(program, arguments);
        _exit(write(report[1], &errno, sizeof errno) < 0);
    }
    close(report[1]);
    int cause = 0;
    bool has_failed = read(report[0], &cause, sizeof cause) > 0;
    close(report[0]);
    if (has_failed) {
        waitpid(child->pid, NULL, 0);
        error_set(error, "cannot run %s: %s", program, strerror(cause));
        errno = cause;
    }
    return !has_failed;
}

void child_watch(struct child *child, int64_t wait_ns) {
    siginfo_t info;
    struct timespec timeout = clock_timespec(wait_ns);
    int signo = sigtimedwait(&child->awaited, &info, &timeout);
    // A terminal sends its signals to the whole group, the program included; but its hangup
    // only to the session's leader.
    bool is_ours_alone =
        signo > 0 && (info.si_code == SI_KERNEL ? signo == SIGHUP && getsid(0) == getpid()
                                                : info.si_pid != child->pid);
    if (is_ours_alone && signo != SIGCHLD)
        kill(child->pid, signo);
    child->has_ended = wait4(child->pid, &child->status, WNOHANG, &child->usage) == child->pid;
}

int child_pass_status(const struct child *child) {
    if (!WIFSIGNALED(child->status))
        return WEXITSTATUS(child->status);
    int signo = WTERMSIG(child->status);
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, signo);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0}); // the program's core is the one to keep
    signal(signo, SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    raise(signo);
    return 128 + signo;
}
