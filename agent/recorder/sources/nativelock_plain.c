#include "agent/recorder/sources/nativelock_plain.h"

#include <stdatomic.h>
#include <string.h>

SIGNAL_SAFE_TLS int plain_mutex_owner;
static atomic_bool is_alike; // a fact about the process's C library

static void forget_owner(void) {
    plain_mutex_owner = 0;
}

void plain_mutex_init(void) {
    pthread_mutex_t theirs = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_t ours = PTHREAD_MUTEX_INITIALIZER;
    if (pthread_mutex_lock(&theirs) != 0)
        return;
    plain_mutex_owner = theirs.__data.__owner;
    is_alike = plain_mutex_try(&ours) &&
               memcmp(ours.__size, theirs.__size, sizeof ours.__size) == 0 &&
               pthread_atfork(NULL, NULL, forget_owner) == 0;
    forget_owner();
    pthread_mutex_unlock(&theirs);
}

void plain_mutex_learn(const pthread_mutex_t *mutex) {
    if (is_alike)
        plain_mutex_owner = mutex->__data.__owner;
}
