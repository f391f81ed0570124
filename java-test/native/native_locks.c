// The cases of NativeLocks. Each prints its name, and the nanoseconds that it measured itself.
#include <alloca.h>
#include <jni.h>
#include <linux/futex.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <sys/syscall.h>

#include "asleep.h"
#include "paired.h"

enum {
    HOLD_US = 300000
};

static int64_t now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

static void report(const char *name, int64_t ns) {
    printf("%s %lld\n", name, (long long)ns);
    fflush(stdout);
}

static const struct timespec never = {INT32_MAX, 0};
#define CLOCKED CLOCK_MONOTONIC, &never

struct condition {
    pthread_cond_t changed;
    pthread_mutex_t mutex;
};

INLINE void signal_one(struct condition *condition) {
    pthread_mutex_lock(&condition->mutex);
    pthread_mutex_unlock(&condition->mutex);
    pthread_cond_signal(&condition->changed);
}

// A name; the lock's type, which is ready when zeroed; what the other thread does first; the wait;
// and what ends it.
// clang-format off
#define MUTEX(X, name, ...) \
    X(name, pthread_mutex_t, pthread_mutex_lock(it), __VA_ARGS__, pthread_mutex_unlock(it))
#define RWLOCK(X, name, other, ...) \
    X(name, pthread_rwlock_t, pthread_rwlock_##other(it), __VA_ARGS__, pthread_rwlock_unlock(it))
#define SEMAPHORE(X, name, ...) X(name, sem_t, sem_init(it, 0, 0), __VA_ARGS__, sem_post(it))
#define CONDITION(X, name, ...) \
    X(name, struct condition, (void)it, (pthread_mutex_lock(&it->mutex), __VA_ARGS__), signal_one(it))
#define WAITS(X) \
    MUTEX(X, mutex, pthread_mutex_lock(it)) \
    MUTEX(X, mutex_timed, pthread_mutex_timedlock(it, &never)) \
    MUTEX(X, mutex_clock, pthread_mutex_clocklock(it, CLOCKED)) \
    RWLOCK(X, read, wrlock, pthread_rwlock_rdlock(it)) \
    RWLOCK(X, read_timed, wrlock, pthread_rwlock_timedrdlock(it, &never)) \
    RWLOCK(X, read_clock, wrlock, pthread_rwlock_clockrdlock(it, CLOCKED)) \
    RWLOCK(X, write, rdlock, pthread_rwlock_wrlock(it)) \
    RWLOCK(X, write_timed, rdlock, pthread_rwlock_timedwrlock(it, &never)) \
    RWLOCK(X, write_clock, rdlock, pthread_rwlock_clockwrlock(it, CLOCKED)) \
    SEMAPHORE(X, semaphore, sem_wait(it)) \
    SEMAPHORE(X, semaphore_timed, sem_timedwait(it, &never)) \
    SEMAPHORE(X, semaphore_clock, sem_clockwait(it, CLOCKED)) \
    CONDITION(X, condition, pthread_cond_wait(&it->changed, &it->mutex)) \
    CONDITION(X, condition_timed, pthread_cond_timedwait(&it->changed, &it->mutex, &never)) \
    CONDITION(X, condition_clock, pthread_cond_clockwait(&it->changed, &it->mutex, CLOCKED)) \
    X(futex, int, (void)it, syscall(SYS_futex, it, FUTEX_WAIT_BITSET_PRIVATE, 0, NULL, NULL, 4), \
      syscall(SYS_futex, it, FUTEX_WAKE_BITSET_PRIVATE, 1, NULL, NULL, 4))
// clang-format on

struct meeting {
    atomic_int is_held;
    atomic_int waiter;
};

// NOLINTBEGIN(bugprone-macro-parentheses): `type` is one
#define X(name, type, first, wait, last)                                                           \
    static type name##_lock;                                                                       \
    FRAME static void *wake_##name(void *argument) {                                               \
        struct meeting *meeting = argument;                                                        \
        type *it = &name##_lock;                                                                   \
        first;                                                                                     \
        meeting->is_held = 1;                                                                      \
        await_sleep(&meeting->waiter);                                                             \
        usleep(HOLD_US);                                                                           \
        last;                                                                                      \
        return NULL;                                                                               \
    }                                                                                              \
    FRAME static void wait_for_##name(void) {                                                      \
        type *it = &name##_lock;                                                                   \
        wait;                                                                                      \
    }
WAITS(X)
#undef X
// NOLINTEND(bugprone-macro-parentheses)

// The wait lasts at least HOLD_US.
FRAME static void meet(const char *name, void (*wait)(void), void *(*wake)(void *)) {
    struct meeting meeting = {0};
    pthread_t waker;
    pthread_create(&waker, NULL, wake, &meeting);
    await_flag(&meeting.is_held);
    int64_t start_ns = now_ns();
    meeting.waiter = gettid();
    wait();
    report(name, now_ns() - start_ns);
    pthread_join(waker, NULL);
}

static pthread_mutex_t shared_lock;

INLINE int64_t hold_for(useconds_t us) {
    pthread_mutex_lock(&shared_lock);
    int64_t start_ns = now_ns();
    usleep(us);
    int64_t held_ns = now_ns() - start_ns;
    pthread_mutex_unlock(&shared_lock);
    return held_ns;
}

FRAME static int64_t hold_long(void) {
    return hold_for(60000);
}

FRAME static int64_t hold_briefly(void) {
    return hold_for(20000);
}

FRAME static void *hold_in_turn(void *tid) {
    *(atomic_int *)tid = gettid();
    int64_t held_ns = 0;
    for (int i = 0; i < 10; i++)
        held_ns += hold_briefly();
    report("hold_briefly", held_ns);
    return NULL;
}

// The lock has its first waiter during this hold.
FRAME static void hold_first(pthread_t *other, atomic_int *tid) {
    pthread_mutex_lock(&shared_lock);
    int64_t start_ns = now_ns();
    pthread_create(other, NULL, hold_in_turn, tid);
    await_sleep(tid);
    usleep(HOLD_US);
    pthread_mutex_unlock(&shared_lock);
    report("hold_first", now_ns() - start_ns);
}

FRAME static void hold_alone(void) {
    static pthread_mutex_t own_lock;
    pthread_mutex_lock(&own_lock);
    usleep(20000);
    pthread_mutex_unlock(&own_lock);
}

FRAME static void hold(void) {
    pthread_t other;
    atomic_int tid = 0;
    hold_first(&other, &tid);
    int64_t held_ns = 0;
    for (int i = 0; i < 10; i++)
        held_ns += hold_long();
    hold_alone();
    pthread_join(other, NULL);
    report("hold_long", held_ns);
}

FRAME static void wait_often(void) {
    int word = 0;
    int64_t start_ns = now_ns();
    for (int i = 0; i < 1000; i++)
        syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 0, &(struct timespec){0, 250000});
    report("often", now_ns() - start_ns);
}

static pthread_mutex_t stuck_lock;

FRAME static void wait_for_ever(char *bytes) {
    __asm__ volatile("" : : "r"(bytes) : "memory");
    pthread_mutex_lock(&stuck_lock);
}

FRAME static void *needs_frame_pointer(void *tid) {
    *(atomic_int *)tid = gettid();
    wait_for_ever(alloca(64 + (size_t)gettid() % 64));
    return NULL;
}

// Leaves a thread of its own waiting.
static void get_stuck(void) {
    static atomic_int tid;
    pthread_t thread;
    pthread_mutex_lock(&stuck_lock);
    pthread_create(&thread, NULL, needs_frame_pointer, &tid);
    await_sleep(&tid);
    usleep(HOLD_US);
}

static pthread_mutex_t quiet_lock;
UNHOOKED(pthread_mutex_lock);
UNHOOKED(pthread_mutex_unlock);

FRAME static void imported_pairs(int count) {
    while (count-- > 0) {
        pthread_mutex_lock(&quiet_lock);
        pthread_mutex_unlock(&quiet_lock);
    }
}

FRAME static void unhooked_pairs(int count) {
    while (count-- > 0) {
        unhooked_pthread_mutex_lock(&quiet_lock);
        unhooked_pthread_mutex_unlock(&quiet_lock);
    }
}

static void loop(void) {
    BIND(pthread_mutex_lock);
    BIND(pthread_mutex_unlock);
    time_pairs(imported_pairs, unhooked_pairs);
}

JNIEXPORT void JNICALL Java_NativeLocks_run(JNIEnv *env, jclass class, jstring argument) {
    const char *wanted = (*env)->GetStringUTFChars(env, argument, NULL);
#define X(name, ...)                                                                               \
    if (strcmp(wanted, #name) == 0)                                                                \
        meet(#name, wait_for_##name, wake_##name);
    WAITS(X)
#undef X
    if (strcmp(wanted, "hold") == 0)
        hold();
    if (strcmp(wanted, "often") == 0)
        wait_often();
    if (strcmp(wanted, "stuck") == 0)
        get_stuck();
    if (strcmp(wanted, "loop") == 0)
        loop();
    (*env)->ReleaseStringUTFChars(env, argument, wanted);
}
