#include "native/events/blocked_thread.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>

static enum thread_state state_in(long call) {
    switch (call) {
    case SYS_futex:
    case SYS_semop:
    case SYS_semtimedop:
    case SYS_wait4:
    case SYS_waitid:
    case SYS_flock:
        return THREAD_WAITING;
    case SYS_nanosleep:
    case SYS_clock_nanosleep:
    case SYS_pause:
    case SYS_rt_sigsuspend:
    case SYS_rt_sigtimedwait:
    case SYS_restart_syscall:
        return THREAD_SLEEPING;
    default:
        return THREAD_IN_IO; // also -1, a page fault
    }
}

// The file holds `running`, or the call's number, any arguments, the sp and the pc.
bool blocked_thread_read(pid_t tid, struct blocked_thread *thread) {
    char text[256];
    snprintf(text, sizeof text, "/proc/self/task/%d/syscall", tid);
    AUTO_CLOSE int fd = open(text, O_RDONLY | O_CLOEXEC);
    ssize_t size = fd < 0 ? -1 : read(fd, text, sizeof text - 1);
    if (size < 0)
        return false;
    text[size] = '\0';
    *thread = (struct blocked_thread){THREAD_RUNNING};
    if (text[0] == 'r')
        return true;
    thread->state = state_in(strtol(text, NULL, 10));
    for (const char *word = text; (word = strchr(word, ' ')); word++) {
        thread->sp = thread->pc;
        thread->pc = strtoull(word, NULL, 16);
    }
    errno = ESRCH;
    return thread->sp != 0;
}
