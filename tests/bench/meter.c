// Preloaded into a JVM, it measures any profiler in the same way, from outside its code: the time
// in the handlers of SIGPROF and SIGURG, and the CPU time of threads with a profiler's names. At
// exit it writes `meter.PID`: signals, the handlers' ns, and those threads' ns.
#include <dirent.h>
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "native/base/clock.h"

#define HELD_UP_NS 1000000 // by the hypervisor

typedef void handler(int, siginfo_t *, void *);

static handler *_Atomic handlers[NSIG];
static _Atomic long timed, timed_ns;
static _Atomic long signals;
static _Atomic long threads_ns;

static long switches(void) {
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nvcsw + usage.ru_nivcsw;
}

// A call in which the thread lost its processor counts as an average one.
static void time_handler(int signo, siginfo_t *info, void *context) {
    long before = switches();
    signals++;
    long start_ns = clock_ns(CLOCK_MONOTONIC);
    handlers[signo](signo, info, context);
    long ns = clock_ns(CLOCK_MONOTONIC) - start_ns;
    if (ns < HELD_UP_NS && switches() == before) {
        timed++;
        timed_ns += ns;
    }
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name,bugprone-reserved-identifier)
int sigaction(int signo, const struct sigaction *action, struct sigaction *old) {
    static __typeof__(sigaction) *next;
    if (!next)
        next = (__typeof__(next))dlsym(RTLD_NEXT, "sigaction");
    if (signo != SIGPROF && signo != SIGURG)
        return next(signo, action, old);
    handler *before = handlers[signo];
    struct sigaction own;
    if (action && action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN) {
        own = *action;
        handlers[signo] = action->sa_sigaction;
        own.sa_sigaction = time_handler;
        action = &own;
    }
    int result = next(signo, action, old);
    if (old && old->sa_sigaction == time_handler)
        old->sa_sigaction = before;
    return result;
}

int __sigaction(int signo, const struct sigaction *action, struct sigaction *old) {
    return sigaction(signo, action, old);
}

static bool is_profilers(const char *name) {
    return strncmp(name, "straddle", 8) == 0 || strncmp(name, "Async-prof", 10) == 0;
}

struct start {
    void *(*function)(void *);
    void *argument;
};

static void *run_thread(void *argument) {
    struct start start = *(struct start *)argument;
    free(argument);
    void *result = start.function(start.argument);
    char name[16] = "";
    prctl(PR_GET_NAME, name);
    if (is_profilers(name))
        threads_ns += clock_ns(CLOCK_THREAD_CPUTIME_ID);
    return result;
}

int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*function)(void *),
                   void *argument) {
    struct start *start = malloc(sizeof *start);
    if (!start)
        abort();
    *start = (struct start){function, argument};
    return ((__typeof__(pthread_create) *)dlsym(RTLD_NEXT, "pthread_create"))(thread, attributes,
                                                                              run_thread, start);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name,bugprone-reserved-identifier)

static bool read_task(const char *task, const char *part, char *line, int size) {
    char path[300];
    snprintf(path, sizeof path, "/proc/self/task/%s/%s", task, part);
    FILE *file = fopen(path, "re");
    bool is_read = file && fgets(line, size, file);
    if (file)
        fclose(file);
    return is_read;
}

__attribute__((destructor)) static void report(void) {
    char line[64];
    DIR *tasks = timed > 0 ? opendir("/proc/self/task") : NULL;
    if (!tasks)
        return;
    for (const struct dirent *task; (task = readdir(tasks));)
        if (read_task(task->d_name, "comm", line, sizeof line) && is_profilers(line) &&
            read_task(task->d_name, "schedstat", line, sizeof line))
            threads_ns += strtol(line, NULL, 10);
    closedir(tasks);
    snprintf(line, sizeof line, "meter.%d", getpid());
    FILE *file = fopen(line, "we");
    if (!file)
        return;
    fprintf(file, "%ld %ld %ld\n", (long)signals, timed_ns / timed * signals, (long)threads_ns);
    fclose(file);
}
