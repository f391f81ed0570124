// Each case returns the number of things that went wrong.
#include <errno.h>
#include <fcntl.h>
#include <jni.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/wait.h>
#include <unistd.h>

#include "work.h"

enum {
    BURN_NS = 400000000
};

static FRAME int64_t host_burn(int64_t ns) {
    return spin_for(ns);
}

static int waits(void) {
    int failures = 0;
    int epoll = epoll_create1(0);
    for (int i = 0; i < 500; i++) {
        spin(i * 997 % 100000);
        failures += poll(NULL, 0, 1) != 0;
        failures += epoll_wait(epoll, &(struct epoll_event){0}, 1, 1) != 0;
        failures += nanosleep(&(struct timespec){0, 100000}, NULL) != 0;
    }
    return failures;
}

static volatile sig_atomic_t interrupted_a_call;

static void burn_briefly(int signo, siginfo_t *info, void *context) {
    interrupted_a_call = ((ucontext_t *)context)->uc_mcontext.gregs[REG_RAX] == -EINTR;
    spin(200000);
}

// Our signal falls due as the thread wakes or in the host's handler, and arrives as the wait
// returns.
static int own_eintr(void) {
    struct sigaction action = {.sa_sigaction = burn_briefly, .sa_flags = SA_SIGINFO};
    sigfillset(&action.sa_mask);
    sigaction(SIGALRM, &action, NULL);
    struct sigevent event = {
        .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGALRM, ._sigev_un._tid = gettid()};
    timer_t timer;
    int failures = timer_create(CLOCK_MONOTONIC, &event, &timer) != 0;
    for (int i = 0; i < 100; i++) {
        timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 10000000}, NULL);

        interrupted_a_call = 0;
        failures += poll(NULL, 0, 200) != -1 && interrupted_a_call;
    }
    return failures;
}

static int waits_for_any_signal(void) {
    sigset_t all;
    sigset_t before;
    int signo;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    spin_for(BURN_NS / 20);
    int failures = sigtimedwait(&all, NULL, &(struct timespec){0}) != -1;
    spin_for(BURN_NS / 20);
    raise(SIGPWR); // a higher number than ours, so it is taken later
    failures += sigwait(&all, &signo) != 0 || signo != SIGPWR;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return failures;
}

static void *wait_at_barrier(void *barrier) {
    pthread_barrier_wait(barrier);
    pthread_barrier_wait(barrier);
    return NULL;
}

// A descriptor from FD_SETSIZE on would overrun an fd_set.
static int many_threads_and_select(void) {
    static pthread_t threads[1200];
    static pthread_barrier_t barrier;
    const size_t count = sizeof threads / sizeof threads[0];
    pthread_barrier_init(&barrier, NULL, count + 1);
    for (size_t i = 0; i < count; i++)
        if (pthread_create(&threads[i], NULL, wait_at_barrier, &barrier) != 0)
            return 1;
    pthread_barrier_wait(&barrier);
    int fd = dup(STDIN_FILENO);
    pthread_barrier_wait(&barrier);
    return fd < 0 || fd >= FD_SETSIZE;
}

static void *spin_until_cancelled(void *unused) {
    // NOLINTNEXTLINE(cert-pos47-c,concurrency-thread-canceltype-asynchronous)
    pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL);
    spin(INT64_MAX);
    return NULL;
}

static int cancels_threads(void) {
    int failures = 0;
    for (int i = 0; i < 300; i++) {
        pthread_t thread;
        void *result;
        pthread_create(&thread, NULL, spin_until_cancelled, NULL);
        usleep(1000);
        failures +=
            pthread_cancel(thread) || pthread_join(thread, &result) || result != PTHREAD_CANCELED;
    }
    return failures;
}

// As HotSpot does for a moment at its start.
static int alignment_checks(void) {
    __builtin_ia32_writeeflags_u64(__builtin_ia32_readeflags_u64() | 1U << 18);
    spin(200000000);
    uint64_t flags = __builtin_ia32_readeflags_u64();
    __builtin_ia32_writeeflags_u64(flags & ~(1U << 18));
    return !(flags & 1U << 18);
}

static int keeps_errno(void) {
    int failures = 0;
    for (int i = 0; i < 2000; i++) {
        *(volatile int *)&errno = EDOM;
        spin(100000);
        failures += *(volatile int *)&errno != EDOM;
    }
    return failures;
}

static volatile sig_atomic_t own_signals;

static void count_own_signal(int signo, siginfo_t *info, void *context) {
    own_signals += info->si_code == SI_TKILL;
}

static int own_handlers(void) {
    struct sigaction action = {.sa_sigaction = count_own_signal, .sa_flags = SA_SIGINFO};
    sigaction(SIGURG, &action, NULL);
    sigaction(SIGPROF, &action, NULL);
    host_burn(BURN_NS);
    raise(SIGURG);
    raise(SIGPROF);
    return own_signals != 2;
}

static int resets_handlers(void) {
    signal(SIGURG, SIG_DFL);
    signal(SIGPROF, SIG_DFL);
    signal(SIGTRAP, SIG_DFL);
    host_burn(BURN_NS);
    return 0;
}

// Spins with unwind data that sends an unwinder to an unmapped address.
void spin_with_wild_unwind_data(int64_t rounds);
__asm__(".text\n"
        ".type spin_with_wild_unwind_data, @function\n"
        "spin_with_wild_unwind_data:\n"
        ".cfi_startproc\n"
        "  movabs $0x7ffffffff800, %rax\n"
        ".cfi_def_cfa %rax, 8\n"
        "1: dec %rdi\n"
        "  jnz 1b\n"
        "  ret\n"
        ".cfi_endproc\n"
        ".size spin_with_wild_unwind_data, . - spin_with_wild_unwind_data\n");

static int wild_stack(void) {
    spin_with_wild_unwind_data(600000000);
    return 0;
}

static void die_of_fault(int signo) {
    _exit(99);
}

// The walk's faults must reach neither a crash handler that came after ours, nor a blocked signal.
static int wild_stack_with_crash_handler(void) {
    struct sigaction old;
    sigset_t faults;
    sigset_t after;
    sigemptyset(&faults);
    sigaddset(&faults, SIGSEGV);
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = die_of_fault}, &old);
    wild_stack();
    sigaction(SIGSEGV, &old, NULL);
    pthread_sigmask(SIG_BLOCK, &faults, NULL);
    wild_stack();
    pthread_sigmask(SIG_UNBLOCK, &faults, &after);
    return !sigismember(&after, SIGSEGV) + sigismember(&after, SIGURG);
}

static int wild_stack_on_alternate_stack(void) {
    static char room[16384];
    struct sigaction action;
    stack_t after;
    sigaction(SIGSEGV, NULL, &action);
    action.sa_flags |= SA_ONSTACK;
    sigaction(SIGSEGV, &action, NULL);
    sigaltstack(&(stack_t){.ss_sp = room, .ss_size = sizeof room}, NULL);
    wild_stack();
    sigaltstack(NULL, &after);
    return after.ss_sp != room || after.ss_flags != 0;
}

static FRAME void burn_in_handler(int signo) {
    host_burn(BURN_NS);
}

static FRAME int signal_frame(void) {
    signal(SIGUSR1, burn_in_handler);
    return raise(SIGUSR1);
}

static void *burn_on_small_stack(void *unused) {
    host_burn(BURN_NS);
    return NULL;
}

static int small_stack(void) {
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 20480);
    return pthread_create(&thread, &attributes, burn_on_small_stack, NULL) ||
           pthread_join(thread, NULL);
}

static int forks(void) {
    int failures = 0;
    for (int i = 0; i < 40; i++) {
        pid_t child = fork();
        if (child == 0 && i % 2 == 0)
            execl("/bin/true", "true", NULL);
        if (child == 0)
            exit(0);
        int status;
        failures += waitpid(child, &status, 0) != child || status != 0;
    }
    host_burn(BURN_NS);
    return failures + (wait(NULL) != -1);
}

// Takes over the profiler's descriptors, as a host that closes all and opens others would.
static int reuses_descriptors(void) {
    int own = open("own.txt", O_WRONLY | O_CREAT, 0666);
    for (int fd = 3; fd < 200; fd++) {
        char link[32];
        char target[256] = "";
        snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
        if (readlink(link, target, sizeof target - 1) > 0 &&
            (strstr(target, "perf_event") || strstr(target, ".jfr")))
            dup2(own, fd);
    }
    host_burn(BURN_NS);
    return 0;
}

static int exits(void) {
    host_burn(BURN_NS);
    exit(7);
}

static int crashes(void) {
    host_burn(BURN_NS / 10);
    volatile uintptr_t nowhere = 16;
    return *(volatile int *)nowhere;
}

#define CASE(function)                                                                             \
    { #function, function }

JNIEXPORT jint JNICALL Java_Host_run(JNIEnv *env, jclass class, jstring name) {
    static const struct {
        const char *name;
        int (*run)(void);
    } cases[] = {
        CASE(waits),
        CASE(own_eintr),
        CASE(waits_for_any_signal),
        CASE(many_threads_and_select),
        CASE(cancels_threads),
        CASE(keeps_errno),
        CASE(alignment_checks),
        CASE(own_handlers),
        CASE(resets_handlers),
        CASE(wild_stack),
        CASE(wild_stack_with_crash_handler),
        CASE(wild_stack_on_alternate_stack),
        CASE(signal_frame),
        CASE(small_stack),
        CASE(forks),
        CASE(reuses_descriptors),
        CASE(exits),
        CASE(crashes),
    };
    const char *text = (*env)->GetStringUTFChars(env, name, NULL);
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++)
        if (strcmp(text, cases[i].name) == 0)
            return cases[i].run();
    return -1;
}
