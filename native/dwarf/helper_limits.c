#include "native/dwarf/helper_limits.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/time.h>

#include "native/base/buffer.h"
#include "native/dwarf/headroom.h"
#include "native/symbols/helper_protocol.h"

enum {
    LONGEST_STEP_S = 60,
    SMALL_STACK = 1 << 16
};

static char memory_reason[128]; // made while there is memory to make it

void helper_limits_die(const char *reason) {
    struct iovec parts[] = {{&(char){HELPER_LAST_WORDS}, 1}, {(void *)reason, strlen(reason)}};
    sendmsg(STDIN_FILENO, &(struct msghdr){.msg_iov = parts, .msg_iovlen = 2}, MSG_NOSIGNAL);
    _exit(1);
}

void helper_limits_die_of_memory(void) {
    helper_limits_die(memory_reason);
}

static void on_signal(int signo) {
    helper_limits_die(signo == SIGPROF  ? "took too long over it"
                      : signo == SIGBUS ? "found the file cut short"
                                        : "crashed on it");
}

// The signals that end the host's whole group stay blocked: it still has a profile to write.
static void catch_faults(void) {
    static char stack[SMALL_STACK];
    static const int signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGPROF};
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    sigset_t blocked;
    sigfillset(&blocked);
    for (size_t i = 0; i < ARRAY_LEN(signals); i++) {
        sigaction(signals[i], &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_ONSTACK},
                  NULL);
        sigdelset(&blocked, signals[i]);
    }
    sigprocmask(SIG_SETMASK, &blocked, NULL);
}

static void *end_on_hang_up(void *unused) {
    while (poll(&(struct pollfd){STDIN_FILENO, POLLRDHUP}, 1, -1) <= 0)
        continue;
    _exit(0);
}

static void watch_socket(void) {
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, SMALL_STACK);
    // Without the thread, the hang-up is noticed after the request in hand.
    pthread_create(&thread, &attributes, end_on_hang_up, NULL);
    pthread_attr_destroy(&attributes);
}

uint64_t helper_limits_apply(uint64_t memory_limit) {
    fcntl(STDIN_FILENO, F_SETFL, 0);
    prctl(PR_SET_NAME, "straddle-helper");
    catch_faults();
    watch_socket();
    AUTO_CLOSE int score = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
    buffer_write(&(struct buffer){.data = "1000", .size = 4}, score);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});

    uint64_t room = headroom_bytes("/proc/self/cgroup", "/sys/fs/cgroup") / 2;
    struct rlimit limit;
    getrlimit(RLIMIT_DATA, &limit);
    limit.rlim_cur = MIN(limit.rlim_cur, MAX(MIN(memory_limit, room), 1));
    snprintf(memory_reason, sizeof memory_reason, "met its memory cap of %" PRIu64 " MB (%s)",
             (uint64_t)limit.rlim_cur >> 20,
             room < memory_limit ? "half of what the container has left" : "see debugmem");
    setrlimit(RLIMIT_DATA, &limit);
    return limit.rlim_cur;
}

void helper_limits_renew_time(void) {
    setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_sec = LONGEST_STEP_S}, NULL);
}

struct helper_memory helper_limits_memory(void) {
    char text[128] = "";
    AUTO_CLOSE int fd = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
    if (read(fd, text, sizeof text - 1) <= 0)
        return (struct helper_memory){0};
    char *next = text + strcspn(text, " ");
    uint64_t page = (uint64_t)getpagesize();
    uint64_t resident = strtoull(next, &next, 10) * page;
    uint64_t of_files = strtoull(next, NULL, 10) * page;
    return (struct helper_memory){resident - MIN(resident, of_files), of_files};
}
