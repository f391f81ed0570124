// The corners of glibc's locks, for NativeLocks. It prints each call's result and errno, which must
// be the same with the agent as without.
#include <errno.h>
#include <jni.h>
#include <linux/futex.h>
#include <pthread.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "asleep.h"
#include "work.h"

#define SHOW(call)                                                                                 \
    do {                                                                                           \
        errno = EDOM;                                                                              \
        long shown = (long)(call);                                                                 \
        printf("%s = %ld, errno %d\n", #call, shown, errno);                                       \
    } while (0)

static const struct timespec past = {1, 0};
static const struct timespec crooked = {1, -1};

// Conditions as they were before 2002, which keep a pointer in their first word.
__typeof__(pthread_cond_timedwait) old_cond_timedwait;
__typeof__(pthread_cond_signal) old_cond_signal;
__typeof__(pthread_cond_destroy) old_cond_destroy;
__asm__(".symver old_cond_timedwait, pthread_cond_timedwait@GLIBC_2.2.5\n"
        ".symver old_cond_signal, pthread_cond_signal@GLIBC_2.2.5\n"
        ".symver old_cond_destroy, pthread_cond_destroy@GLIBC_2.2.5");

static void *run_thread(void *(*function)(void *), void *argument) {
    pthread_t thread;
    void *result;
    pthread_create(&thread, NULL, function, argument);
    pthread_join(thread, &result);
    return result;
}

static void init_mutex(pthread_mutex_t *mutex, int type, int robustness, int protocol) {
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_settype(&attributes, type);
    pthread_mutexattr_setrobust(&attributes, robustness);
    pthread_mutexattr_setprotocol(&attributes, protocol);
    pthread_mutex_init(mutex, &attributes);
}

static void *die_holding(void *mutex) {
    return (void *)(long)pthread_mutex_lock(mutex);
}

static void mutexes(int protocol) {
    pthread_mutex_t mutex;
    init_mutex(&mutex, PTHREAD_MUTEX_ERRORCHECK, PTHREAD_MUTEX_STALLED, protocol);
    SHOW(pthread_mutex_unlock(&mutex));
    SHOW(pthread_mutex_clocklock(&mutex, CLOCK_BOOTTIME, &past));
    SHOW(pthread_mutex_timedlock(&mutex, &crooked));
    SHOW(pthread_mutex_lock(&mutex));
    SHOW(pthread_mutex_trylock(&mutex));
    SHOW(pthread_mutex_unlock(&mutex));

    init_mutex(&mutex, PTHREAD_MUTEX_RECURSIVE, PTHREAD_MUTEX_STALLED, protocol);
    for (int i = 0; i < 2; i++)
        SHOW(pthread_mutex_lock(&mutex));
    for (int i = 0; i < 3; i++)
        SHOW(pthread_mutex_unlock(&mutex));

    init_mutex(&mutex, PTHREAD_MUTEX_NORMAL, PTHREAD_MUTEX_ROBUST, protocol);
    SHOW(run_thread(die_holding, &mutex));
    SHOW(pthread_mutex_lock(&mutex));
    SHOW(pthread_mutex_unlock(&mutex));
    SHOW(pthread_mutex_lock(&mutex));
    SHOW(run_thread(die_holding, &mutex));
}

static void deadlines(void) {
    pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
    SHOW(pthread_mutex_timedlock(&mutex, &past));
    SHOW(pthread_mutex_timedlock(&mutex, &past));
    SHOW(pthread_mutex_timedlock(&mutex, &crooked));
    SHOW(pthread_cond_clockwait(&condition, &mutex, CLOCK_MONOTONIC, &past));
    SHOW(pthread_cond_clockwait(&condition, &mutex, CLOCK_BOOTTIME, &past));

    pthread_cond_t old = PTHREAD_COND_INITIALIZER;
    SHOW(old_cond_signal(&old));
    SHOW(*(void **)&old != NULL);
    void *first = *(void **)&old;
    SHOW(old_cond_timedwait(&old, &mutex, &past));
    SHOW(*(void **)&old == first);
    SHOW(old_cond_destroy(&old));

    pthread_rwlock_t lock = PTHREAD_RWLOCK_INITIALIZER;
    SHOW(pthread_rwlock_timedrdlock(&lock, &crooked));
    SHOW(pthread_rwlock_clockwrlock(&lock, CLOCK_BOOTTIME, &past));
    SHOW(pthread_rwlock_rdlock(&lock));
    SHOW(pthread_rwlock_timedwrlock(&lock, &past));
    SHOW(pthread_rwlock_unlock(&lock));
    SHOW(pthread_rwlock_wrlock(&lock));
    SHOW(pthread_rwlock_rdlock(&lock));

    sem_t semaphore;
    sem_init(&semaphore, 0, 2);
    SHOW(sem_timedwait(&semaphore, &crooked));
    SHOW(sem_clockwait(&semaphore, CLOCK_BOOTTIME, &past));
    SHOW(sem_clockwait(&semaphore, CLOCK_MONOTONIC, &past));
    SHOW(sem_timedwait(&semaphore, &past));
    SHOW(sem_timedwait(&semaphore, &past));
}

static void system_calls(void) {
    int word = 0;
    SHOW(syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 1, NULL));
    SHOW(syscall(SYS_futex, NULL, FUTEX_WAIT_PRIVATE, 0, NULL));
    SHOW(syscall(SYS_futex, &word, FUTEX_WAIT_BITSET_PRIVATE, 0, &past, NULL, 0));
    SHOW(syscall(SYS_futex, &word, FUTEX_WAIT_BITSET_PRIVATE, 0, &past, NULL, 1));
    SHOW(syscall(SYS_futex, &word, FUTEX_CMP_REQUEUE_PRIVATE, 1, 1, &errno, 7));
    SHOW(syscall(SYS_mmap, NULL, 4096L, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 1L));
}

static sem_t semaphore;
static pthread_mutex_t mutex = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
static sigjmp_buf way_out;

static void *cancel_and_take(void *unused) {
    pthread_cancel(pthread_self());
    sem_wait(&semaphore);
    return NULL;
}

static void unlock_when_cancelled(void *unused) {
    SHOW(pthread_mutex_unlock(&mutex));
}

FRAME static void *wait_until_cancelled(void *tid) {
    static pthread_cond_t condition;
    pthread_mutex_lock(&mutex);
    pthread_cleanup_push(unlock_when_cancelled, NULL);
    *(atomic_int *)tid = gettid();
    pthread_cond_wait(&condition, &mutex);
    pthread_cleanup_pop(0);
    return NULL;
}

static void jump_out(int signo) {
    siglongjmp(way_out, 1); // NOLINT(bugprone-signal-handler)
}

FRAME static void *wait_until_signalled(void *tid) {
    if (sigsetjmp(way_out, 1))
        pthread_exit(&way_out);
    *(atomic_int *)tid = gettid();
    sem_wait(&semaphore);
    return NULL;
}

static void *interrupt(void *(*function)(void *), int signo) {
    atomic_int tid = 0;
    pthread_t thread;
    void *result;
    pthread_create(&thread, NULL, function, &tid);
    await_sleep(&tid);
    usleep(1000);
    if (signo)
        pthread_kill(thread, signo);
    else
        pthread_cancel(thread);
    pthread_join(thread, &result);
    return result;
}

static void ways_out(void) {
    sem_init(&semaphore, 0, 1);
    SHOW(run_thread(cancel_and_take, NULL) == PTHREAD_CANCELED);
    SHOW(sem_trywait(&semaphore));
    void *result = interrupt(wait_until_cancelled, 0);
    SHOW(result == PTHREAD_CANCELED);
    signal(SIGUSR1, jump_out);
    result = interrupt(wait_until_signalled, SIGUSR1);
    SHOW(result == &way_out);
}

// Some programs assert that they hold a mutex by looking into it.
static void *check_owner(void *unused) {
    pthread_mutex_t plain = PTHREAD_MUTEX_INITIALIZER;
    intptr_t right = 0;
    for (int i = 0; i < 3; i++) {
        pthread_mutex_lock(&plain);
        right += plain.__data.__owner == gettid() && pthread_mutex_destroy(&plain) == EBUSY;
        pthread_mutex_unlock(&plain);
    }
    return (void *)(right + (pthread_mutex_destroy(&plain) == 0));
}

static void owners(void) {
    SHOW(check_owner(NULL));
    SHOW(run_thread(check_owner, NULL));
    pid_t child = fork();
    if (child == 0)
        _exit((int)(intptr_t)check_owner(NULL));
    int status;
    SHOW(waitpid(child, &status, 0) == child ? status : -1);
}

JNIEXPORT void JNICALL Java_NativeLocks_checkRules(JNIEnv *env, jclass class) {
    mutexes(PTHREAD_PRIO_NONE);
    mutexes(PTHREAD_PRIO_INHERIT);
    owners();
    deadlines();
    system_calls();
    ways_out();
    fflush(stdout);
}
