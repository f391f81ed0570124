#include <errno.h>
#include <inttypes.h>
#include <jni.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "work.h"

#ifdef __clang__
#define WITH_FP FRAME
#else
#define WITH_FP                                                                                    \
    __attribute__((noipa, optimize("no-omit-frame-pointer", "no-optimize-sibling-calls")))
#endif

static _Atomic int64_t interrupted;
static _Atomic int64_t waits_made;

static int64_t now_ns(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

static void report(const char *function, int64_t amount) {
    dprintf(STDOUT_FILENO, "%s %" PRId64 "\n", function, amount);
}

#define TIMED(call, name)                                                                          \
    do {                                                                                           \
        int64_t start = now_ns(CLOCK_MONOTONIC);                                                   \
        call;                                                                                      \
        report(name, now_ns(CLOCK_MONOTONIC) - start);                                             \
    } while (0)

static void count(int result) {
    interrupted += result < 0 && errno == EINTR;
    waits_made++;
}

static FRAME void in_poll(int64_t ms) {
    count(poll(NULL, 0, (int)ms));
}

static FRAME void in_epoll(int64_t ms) {
    int fd = epoll_create1(0);
    count(epoll_wait(fd, &(struct epoll_event){0}, 1, (int)ms));
    close(fd);
}

static FRAME void in_nanosleep(int64_t ms) {
    count(nanosleep(&(struct timespec){ms / 1000, ms % 1000 * 1000000 + 1}, NULL));
}

static FRAME void in_semaphore(int64_t ms) {
    sem_t never;
    sem_init(&never, 0, 0);
    int64_t end = now_ns(CLOCK_REALTIME) + ms * 1000000 + 20000;
    count(sem_timedwait(&never, &(struct timespec){end / 1000000000, end % 1000000000}));
}

static FRAME void in_burn(int64_t ms) {
    spin_for(ms * 1000000);
}

// Nothing between these and the kernel saves rbp, which their unwind data needs.
static WITH_FP void fixed_frame(int64_t ms) {
    volatile char room[200];
    room[0] = 0;
    poll(NULL, 0, (int)ms);
    room[1] = room[0];
}

static WITH_FP void growing_frame(int64_t ms) {
    volatile char *room = __builtin_alloca((size_t)ms % 1000 + 500);
    room[0] = 0;
    poll(NULL, 0, (int)ms);
    room[1] = room[0];
}

static WITH_FP void *native_thread(void *ms) {
    pthread_setname_np(pthread_self(), "native-waiter");
    TIMED(fixed_frame((int64_t)ms), "fixed_frame");
    TIMED(growing_frame((int64_t)ms), "growing_frame");
    return NULL;
}

static FRAME void shares(JNIEnv *env, jclass class, int64_t ms) {
    pthread_t thread;
    pthread_create(&thread, NULL, native_thread, (void *)(2 * ms));
    TIMED(in_poll(ms), "in_poll");
    TIMED(in_nanosleep(ms), "in_nanosleep");
    TIMED(in_semaphore(ms), "in_semaphore");
    TIMED(in_burn(ms), "in_burn");
    (*env)->CallStaticVoidMethod(
        env, class, (*env)->GetStaticMethodID(env, class, "parkInJava", "(J)V"), ms * 1000000);
    pthread_join(thread, NULL);
}

static void (*const waits[])(int64_t) = {in_poll, in_epoll, in_nanosleep, in_semaphore};
static int64_t duration_ms;

static void *wait_once(void *which) {
    waits[(size_t)which](duration_ms);
    return NULL;
}

// Blocks as often as it can, so that it often does so just as it is sampled.
static void *wait_often(void *which) {
    for (int64_t end = now_ns(CLOCK_MONOTONIC) + duration_ms * 1000000;
         now_ns(CLOCK_MONOTONIC) < end;) {
        spin(waits_made * 7919 % 60000);
        waits[(size_t)which]((size_t)which < 2);
    }
    return NULL;
}

static void wait_on_threads(void *(*function)(void *), int64_t ms) {
    pthread_t threads[4];
    duration_ms = ms;
    for (size_t i = 0; i < 4; i++)
        pthread_create(&threads[i], NULL, function, (void *)i);
    for (size_t i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
    report("waits", waits_made);
    report("interrupted", interrupted);
}

INLINE int64_t touch_pages(int64_t pages) {
    volatile char *bytes = mmap(NULL, (size_t)pages * 4096, PROT_READ | PROT_WRITE,
                                MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise((void *)bytes, (size_t)pages * 4096, MADV_NOHUGEPAGE);
    for (int64_t page = 0; page < pages; page++)
        bytes[page * 4096] = 1;
    munmap((void *)bytes, (size_t)pages * 4096);
    return pages;
}

static FRAME int64_t many_faults(int64_t pages) {
    return touch_pages(3 * pages);
}

static FRAME int64_t few_faults(int64_t pages) {
    return touch_pages(pages);
}

static int64_t own_switches(void) {
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nvcsw + usage.ru_nivcsw;
}

INLINE int64_t switch_times(int64_t times, int ms) {
    int64_t before = own_switches();
    while (times-- > 0)
        count(poll(NULL, 0, ms));
    return own_switches() - before;
}

static FRAME int64_t short_waits(int64_t times) {
    return switch_times(4 * times, 2);
}

static FRAME int64_t long_waits(int64_t times) {
    return switch_times(times, 8);
}

// A profiler that signals blocked threads ends a poll early.
static void stay_idle(int64_t ms) {
    int64_t end = now_ns(CLOCK_MONOTONIC) + ms * 1000000;
    for (int64_t left; (left = end - now_ns(CLOCK_MONOTONIC)) > 0;)
        poll(NULL, 0, (int)(left / 1000000) + 1);
}

JNIEXPORT void JNICALL Java_Waits_run(JNIEnv *env, jclass class, jstring name, jlong size) {
    const char *mode = (*env)->GetStringUTFChars(env, name, NULL);
    if (strcmp(mode, "shares") == 0) {
        shares(env, class, size);
    } else if (strcmp(mode, "blocked") == 0) {
        wait_on_threads(wait_once, size);
    } else if (strcmp(mode, "restless") == 0) {
        wait_on_threads(wait_often, size);
    } else if (strcmp(mode, "faults") == 0) {
        report("many_faults", many_faults(size));
        report("few_faults", few_faults(size));
    } else if (strcmp(mode, "switches") == 0) {
        report("short_waits", short_waits(size));
        report("long_waits", long_waits(size));
        report("interrupted", interrupted);
    } else {
        stay_idle(2000); // until the threads count as idle
        int64_t before = now_ns(CLOCK_PROCESS_CPUTIME_ID);
        stay_idle(size);
        report("cpu", now_ns(CLOCK_PROCESS_CPUTIME_ID) - before);
    }
}
