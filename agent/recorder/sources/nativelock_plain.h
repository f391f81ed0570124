// Takes a free mutex of the default kind as glibc's trylock does, without that call, which costs a
// third of a lock and an unlock. For any thread.
#pragma once

#include <pthread.h>

#include "native/base/util.h"

extern SIGNAL_SAFE_TLS int plain_mutex_owner; // this thread, as glibc names it; 0 until it is known

// Call this once, before the others. Unless glibc leaves a mutex exactly as we would,
// plain_mutex_try always fails.
void plain_mutex_init(void);

// Call this with a mutex that glibc has just given to the thread.
void plain_mutex_learn(const pthread_mutex_t *mutex);

static inline bool plain_mutex_try(pthread_mutex_t *mutex) {
    int owner = plain_mutex_owner;
    int unlocked = 0;
    if (!LIKELY(owner && mutex->__data.__kind == PTHREAD_MUTEX_NORMAL &&
                __atomic_compare_exchange_n(&mutex->__data.__lock, &unlocked, 1, false,
                                            __ATOMIC_ACQUIRE, __ATOMIC_RELAXED)))
        return false;
    mutex->__data.__owner = owner;
    mutex->__data.__nusers++;
    return true;
}
