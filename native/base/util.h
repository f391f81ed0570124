// Small macros that every part uses: sizes, bounds and scope guards.
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

#define ARRAY_LEN(array) (sizeof(array) / sizeof((array)[0]))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define PRINTF_LIKE(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

// Thread-local storage that a signal handler may touch. The default model allocates on first use.
#define SIGNAL_SAFE_TLS __thread __attribute__((tls_model("initial-exec")))

// Runs `function(&variable)` when the variable leaves its scope.
#define CLEANUP(function) __attribute__((cleanup(function)))
#define AUTO_FREE CLEANUP(cleanup_free)
#define AUTO_CLOSE CLEANUP(cleanup_close)
// Holds `mutex` until the end of the scope.
#define SCOPED_LOCK(mutex)                                                                         \
    pthread_mutex_t *scoped_lock CLEANUP(cleanup_unlock) __attribute__((unused)) =                 \
        (pthread_mutex_lock(mutex), (mutex))

static inline int64_t add_saturating(int64_t a, int64_t b) {
    int64_t sum;
    return __builtin_add_overflow(a, b, &sum) ? (b > 0 ? INT64_MAX : INT64_MIN) : sum;
}

static inline void cleanup_free(void *pointer) {
    free(*(void **)pointer);
}

static inline void cleanup_close(const int *fd) {
    if (*fd >= 0)
        close(*fd);
}

static inline void cleanup_unlock(pthread_mutex_t **mutex) {
    pthread_mutex_unlock(*mutex);
}
