// A plugin that looks out for children, and puts a pipe in the place of the profiler's socket.
// With NEW_USER set it becomes that user instead, and waits for a socket that is that user's.
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../native/work.h"

static volatile sig_atomic_t child_signals;

static void count_signal(int signo) {
    child_signals++;
}

static int find_socket(void) {
    for (int fd = 3; fd < 1024; fd++) {
        int type;
        if (getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type}) == 0 &&
            type == SOCK_SEQPACKET)
            return fd;
    }
    return -1;
}

static FRAME int burn_until_socket(int64_t ns) {
    int fd;
    do
        spin_for(ns);
    while ((fd = find_socket()) < 0);
    return fd;
}

static FRAME void burn_afterwards(int64_t ns) {
    do
        spin_for(ns);
    while (find_socket() < 0);
}

static FRAME int burn_as(uid_t user, int64_t ns) {
    struct ucred peer = {0};
    if (setuid(user) != 0)
        return -1;
    while (peer.uid != user) {
        spin_for(ns);
        getsockopt(find_socket(), SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    }
    return 0;
}

int64_t plugin_run(int64_t ns) {
    signal(SIGCHLD, count_signal);
    int ends[2];
    int fd = burn_until_socket(ns / 4);
    const char *user = getenv("NEW_USER");
    if (user)
        return burn_as((uid_t)strtol(user, NULL, 10), ns);
    if (pipe(ends) != 0 || dup2(ends[1], fd) < 0)
        return -1;
    burn_afterwards(ns);
    signal(SIGCHLD, SIG_DFL);
    int has_children = waitpid(-1, NULL, WNOHANG) >= 0 || errno != ECHILD;
    int is_untouched = poll(&(struct pollfd){ends[0], POLLIN}, 1, 0) == 0 && write(fd, "", 1) == 1;
    printf("signals %d children %d untouched %d\n", child_signals, has_children, is_untouched);
    return fflush(stdout);
}
