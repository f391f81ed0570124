// The hooks on pthread's locks and conditions, and on semaphores.
//
// Each tries first, where that is the same to the host, and times only a call that has to wait. The
// result of a call that fails always comes from the function that the host asked for.
#include "agent/recorder/sources/nativelock_state.h"

#include <errno.h>
#include <semaphore.h>

#include "agent/recorder/sources/nativelock_plain.h"

#define SLOW_PATH __attribute__((noinline))

typedef uintptr_t word;
typedef int lock_function(void *lock, word b, word c, word d);

enum call {
    CALL_MUTEX,
    CALL_RWLOCK,
    CALL_CONDITION,
    CALL_SEMAPHORE
};

// glibc runs these on cancellation and on longjmp. Its own waits use them too.
// NOLINTBEGIN(bugprone-reserved-identifier)
void _pthread_cleanup_push(struct _pthread_cleanup_buffer *buffer, void (*routine)(void *),
                           void *argument);
void _pthread_cleanup_pop(struct _pthread_cleanup_buffer *buffer, int execute);
// NOLINTEND(bugprone-reserved-identifier)
// Spares the fast path a jump.
__typeof__(pthread_mutex_trylock) try_mutex __asm__("pthread_mutex_trylock")
#ifndef __clang__
    __attribute__((noplt))
#endif
    ;

void nativelock_syscall_entry(void); // see wide_hooks.S

// Robust, or with a priority protocol. A try can change such a mutex: it leaves one that cannot be
// recovered locked.
static bool is_special(const pthread_mutex_t *mutex) {
    return mutex->__data.__kind & (16 | 32 | 64);
}

static int lock_word(const pthread_mutex_t *mutex) {
    return __atomic_load_n(&mutex->__data.__lock, __ATOMIC_RELAXED);
}

static bool is_nested(const pthread_mutex_t *mutex) {
    return mutex->__data.__count > 1;
}

// Some functions refuse a bad deadline even where they need not wait.
static bool is_valid(clockid_t clock, word deadline) {
    return (clock == CLOCK_REALTIME || clock == CLOCK_MONOTONIC) && deadline &&
           (uint64_t)((const struct timespec *)deadline)->tv_nsec < NS_PER_S;
}

SLOW_PATH static int note_acquisition(void *lock, enum call call, int result) {
    if ((nativelock_wants() & NATIVELOCK_HELD) && (result == 0 || result == EOWNERDEAD) &&
        !(call == CALL_MUTEX && is_nested(lock)))
        nativelock_acquired((word)lock);
    return result;
}

static inline int got_at_once(void *lock, enum call call) {
    bool is_timed = (nativelock_wants() & NATIVELOCK_HELD) && nativelock_is_contended((word)lock);
    return LIKELY(!is_timed) ? 0 : note_acquisition(lock, call, 0);
}

// Returns for how long it was held, or 0.
static int64_t note_release(void *lock, enum call call) {
    if (call == CALL_MUTEX && is_nested(lock))
        return 0;
    int64_t held_ns = nativelock_wants() & NATIVELOCK_HELD ? nativelock_releasing((word)lock) : 0;
    // A plain mutex's word is 2 if its release wakes a thread.
    if ((nativelock_wants() & NATIVELOCK_WAKERS) &&
        (call != CALL_MUTEX || is_special(lock) || lock_word(lock) != 1))
        nativelock_waking((word)lock, LOCK_CERTAIN);
    return held_ns;
}

static enum lock_outcome outcome_of(int error) {
    if (error == 0 || error == EOWNERDEAD)
        return LOCK_WOKEN;
    return error == ETIMEDOUT || error == EINTR ? LOCK_NOT_WOKEN : LOCK_REFUSED;
}

static void abandon(void *wait) {
    nativelock_end(wait, LOCK_ABANDONED);
}

SLOW_PATH static int timed_lock_wait(void *lock, word b, word c, word d, enum call call,
                                     lock_function *previous) {
    struct lock_wait wait = {{(word)lock, call == CALL_SEMAPHORE ? LOCK_SEMAPHORE : LOCK_CERTAIN,
                              call == CALL_CONDITION}};
    bool is_lock = call == CALL_MUTEX || call == CALL_RWLOCK;
    struct _pthread_cleanup_buffer cleanup;
    nativelock_begin(&wait, __builtin_frame_address(0));
    // A condition's wait releases its mutex, and takes it again.
    int64_t held_ns = call == CALL_CONDITION ? note_release((void *)b, CALL_MUTEX) : 0;
    if (held_ns)
        nativelock_released(b, held_ns);
    if (!is_lock)
        _pthread_cleanup_push(&cleanup, abandon, &wait);
    int result = previous(lock, b, c, d);
    if (!is_lock)
        _pthread_cleanup_pop(&cleanup, 0);
    nativelock_end(&wait, outcome_of(call == CALL_SEMAPHORE && result != 0 ? errno : result));
    if (call == CALL_CONDITION)
        note_acquisition((void *)b, CALL_MUTEX, result == ETIMEDOUT ? 0 : result);
    return is_lock ? note_acquisition(lock, call, result) : result;
}

static inline int take_mutex(void *mutex, word b, word c, lock_function *previous) {
    if (!nativelock_wants())
        return previous(mutex, b, c, 0);
    if (LIKELY(!is_special(mutex))) {
        if (LIKELY(try_mutex(mutex) == 0))
            return got_at_once(mutex, CALL_MUTEX);
    } else if (lock_word(mutex) == 0) {
        return note_acquisition(mutex, CALL_MUTEX, previous(mutex, b, c, 0));
    }
    return timed_lock_wait(mutex, b, c, 0, CALL_MUTEX, previous);
}

static inline int take_rwlock(void *lock, word b, word c, int (*try)(pthread_rwlock_t *),
                              lock_function *previous) {
    if (!nativelock_wants())
        return previous(lock, b, c, 0);
    if (LIKELY(try(lock) == 0))
        return got_at_once(lock, CALL_RWLOCK);
    return timed_lock_wait(lock, b, c, 0, CALL_RWLOCK, previous);
}

static inline int take_read_lock(void *lock, word b, word c, lock_function *previous) {
    return take_rwlock(lock, b, c, pthread_rwlock_tryrdlock, previous);
}

static inline int take_write_lock(void *lock, word b, word c, lock_function *previous) {
    return take_rwlock(lock, b, c, pthread_rwlock_trywrlock, previous);
}

SLOW_PATH static bool try_semaphore(sem_t *semaphore) {
    pthread_testcancel(); // as sem_wait does, even where it need not wait
    int saved_errno = errno;
    bool is_taken = sem_trywait(semaphore) == 0;
    errno = saved_errno;
    return is_taken;
}

static inline int take_semaphore(void *semaphore, word b, word c, lock_function *previous) {
    if (!nativelock_wants())
        return previous(semaphore, b, c, 0);
    return try_semaphore(semaphore) ? 0
                                    : timed_lock_wait(semaphore, b, c, 0, CALL_SEMAPHORE, previous);
}

// The hooks of a function and of its twin with a deadline.
#define PLAIN_AND_TIMED(name)                                                                      \
    static int name##_hook(void *lock, word b, word c, word d, word e, lock_function *previous) {  \
        return take_##name(lock, 0, 0, previous);                                                  \
    }                                                                                              \
    static int name##_timed_hook(void *lock, word deadline, word c, word d, word e,                \
                                 lock_function *previous) {                                        \
        return is_valid(CLOCK_REALTIME, deadline) ? take_##name(lock, deadline, 0, previous)       \
                                                  : previous(lock, deadline, 0, 0);                \
    }
#define WITH_CLOCK(name)                                                                           \
    static int name##_clock_hook(void *lock, word clock, word deadline, word d, word e,            \
                                 lock_function *previous) {                                        \
        return is_valid((clockid_t)clock, deadline) ? take_##name(lock, clock, deadline, previous) \
                                                    : previous(lock, clock, deadline, 0);          \
    }

PLAIN_AND_TIMED(mutex)
PLAIN_AND_TIMED(read_lock)
PLAIN_AND_TIMED(write_lock)
PLAIN_AND_TIMED(semaphore)
WITH_CLOCK(mutex)
WITH_CLOCK(read_lock)
WITH_CLOCK(write_lock)

SLOW_PATH static bool is_posted(sem_t *semaphore) {
    int value;
    return sem_getvalue(semaphore, &value) == 0 && value > 0;
}

// Whether this one acts on a cancellation without waiting depends on glibc's version.
static int semaphore_clock_hook(void *semaphore, word clock, word deadline, word d, word e,
                                lock_function *previous) {
    if (!nativelock_wants() || is_posted(semaphore))
        return previous(semaphore, clock, deadline, 0);
    return timed_lock_wait(semaphore, clock, deadline, 0, CALL_SEMAPHORE, previous);
}

static int condition_hook(void *condition, word mutex, word c, word d, word e,
                          lock_function *previous) {
    if (!nativelock_wants())
        return previous(condition, mutex, c, d);
    return timed_lock_wait(condition, mutex, c, d, CALL_CONDITION, previous);
}

// After the release, the lock may be gone.
SLOW_PATH static int timed_release(void *lock, enum call call, lock_function *previous) {
    int64_t held_ns = note_release(lock, call);
    if (!held_ns)
        return previous(lock, 0, 0, 0);
    int result = previous(lock, 0, 0, 0);
    if (result == 0)
        nativelock_released((word)lock, held_ns);
    return result;
}

static inline int release(void *lock, enum call call, lock_function *previous) {
    if (LIKELY(nativelock_wants() <= NATIVELOCK_WAITS || !nativelock_is_contended((word)lock)))
        return previous(lock, 0, 0, 0);
    return timed_release(lock, call, previous);
}

static int mutex_unlock_hook(void *mutex, word b, word c, word d, word e, lock_function *previous) {
    return release(mutex, CALL_MUTEX, previous);
}

static int rwlock_unlock_hook(void *lock, word b, word c, word d, word e, lock_function *previous) {
    return release(lock, CALL_RWLOCK, previous);
}

// It may be called from a signal handler.
static int post_hook(void *semaphore, word b, word c, word d, word e, lock_function *previous) {
    if (nativelock_wants() & NATIVELOCK_WAKERS)
        nativelock_waking((word)semaphore, LOCK_SEMAPHORE);
    return previous(semaphore, b, c, d);
}

static int wake_hook(void *object, word b, word c, word d, word e, lock_function *previous) {
    if (nativelock_wants() & NATIVELOCK_WAKERS)
        nativelock_waking((word)object, LOCK_CERTAIN);
    return previous(object, 0, 0, 0);
}

static int mutex_try_hook(void *mutex, word b, word c, word d, word e, lock_function *previous) {
    return note_acquisition(mutex, CALL_MUTEX, previous(mutex, 0, 0, 0));
}

static int rwlock_try_hook(void *lock, word b, word c, word d, word e, lock_function *previous) {
    return note_acquisition(lock, CALL_RWLOCK, previous(lock, 0, 0, 0));
}

SLOW_PATH static int mutex_through_glibc(void *mutex) {
    if (!nativelock_wants() || is_special(mutex) || try_mutex(mutex) != 0)
        return mutex_hook(mutex, 0, 0, 0, 0, nativelock_wait_hooks[0].default_target);
    if (!plain_mutex_owner)
        plain_mutex_learn(mutex);
    return got_at_once(mutex, CALL_MUTEX);
}

static int mutex_directly(void *mutex) {
    if (LIKELY(nativelock_wants() && plain_mutex_try(mutex)))
        return got_at_once(mutex, CALL_MUTEX);
    return mutex_through_glibc(mutex);
}

static int mutex_unlock_directly(void *mutex) {
    return release(mutex, CALL_MUTEX, nativelock_release_hooks[0].default_target);
}

#define OLD_CONDITIONS .old_version = "GLIBC_2.2.5"

struct import_hook nativelock_wait_hooks[] = {
    [0] = {"pthread_mutex_lock", mutex_hook, mutex_directly},
    {"pthread_mutex_timedlock", mutex_timed_hook},
    {"pthread_mutex_clocklock", mutex_clock_hook},
    {"pthread_rwlock_rdlock", read_lock_hook},
    {"pthread_rwlock_timedrdlock", read_lock_timed_hook},
    {"pthread_rwlock_clockrdlock", read_lock_clock_hook},
    {"pthread_rwlock_wrlock", write_lock_hook},
    {"pthread_rwlock_timedwrlock", write_lock_timed_hook},
    {"pthread_rwlock_clockwrlock", write_lock_clock_hook},
    {"pthread_cond_wait", condition_hook, OLD_CONDITIONS},
    {"pthread_cond_timedwait", condition_hook, OLD_CONDITIONS},
    {"pthread_cond_clockwait", condition_hook},
    {"sem_wait", semaphore_hook},
    {"sem_timedwait", semaphore_timed_hook},
    {"sem_clockwait", semaphore_clock_hook},
    {"syscall", nativelock_syscall_entry, .is_wide = true},
    {NULL},
};

struct import_hook nativelock_release_hooks[] = {
    [0] = {"pthread_mutex_unlock", mutex_unlock_hook, mutex_unlock_directly},
    {"pthread_rwlock_unlock", rwlock_unlock_hook},
    {"pthread_cond_signal", wake_hook, OLD_CONDITIONS},
    {"pthread_cond_broadcast", wake_hook, OLD_CONDITIONS},
    {"sem_post", post_hook},
    {NULL},
};

struct import_hook nativelock_try_hooks[] = {
    {"pthread_mutex_trylock", mutex_try_hook},
    {"pthread_rwlock_tryrdlock", rwlock_try_hook},
    {"pthread_rwlock_trywrlock", rwlock_try_hook},
    {NULL},
};
