// What the faulty build of the library adds. The environment chooses the faults:
//   FAULT_UNMAPPED=N    one guarded read in N goes where nothing is mapped
//   FAULT_NEARBY=N      one in N gets another word, from up to 4 kB away
//   FAULT_ALLOCATION=N  the Nth allocation fails
//   FAULT_STEP=N        each `start` counts anew, and fails the one N after the last. Once a
//                       recording has not reached its failure, the file `done` is made.
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "agent/recorder/session.h"
#include "native/base/hash.h"

static long unmapped, nearby, step;
static _Atomic long failing, allocations;
static _Atomic uint64_t reads;

static long setting(const char *name) {
    const char *value = getenv(name);
    return value ? strtol(value, NULL, 10) : 0;
}

__attribute__((constructor(101))) static void read_settings(void) {
    unmapped = setting("FAULT_UNMAPPED");
    nearby = setting("FAULT_NEARBY");
    failing = setting("FAULT_ALLOCATION");
    step = setting("FAULT_STEP");
}

uintptr_t fault_address(uintptr_t address) {
    uint64_t random = hash_word(++reads);
    if (unmapped && random % (uint64_t)unmapped == 0) // the first page, or no address at all
        return random >> 63 ? address % 4096 : address | UINT64_C(1) << 62;
    if (nearby && random % (uint64_t)nearby == 0)
        return address + (random >> 54) * 8 - 4096;
    return address;
}

static bool fails(void) {
    if (++allocations != failing)
        return false;
    dprintf(STDERR_FILENO, "fault: allocation %ld\n", (long)failing);
    errno = ENOMEM;
    return true;
}

// NOLINTBEGIN(bugprone-reserved-identifier,bugprone-macro-parentheses): the linker's names
#define WRAP(type, name, failure, parameters, arguments)                                           \
    type __real_##name parameters;                                                                 \
    type __wrap_##name parameters {                                                                \
        return fails() ? failure : __real_##name arguments;                                        \
    }

// clang-format off
WRAP(void *, malloc, NULL, (size_t size), (size))
WRAP(void *, calloc, NULL, (size_t count, size_t size), (count, size))
WRAP(void *, realloc, NULL, (void *block, size_t size), (block, size))
WRAP(char *, strdup, NULL, (const char *text), (text))
WRAP(char *, strndup, NULL, (const char *text, size_t size), (text, size))
WRAP(char *, realpath, NULL, (const char *path, char *to), (path, to))
WRAP(FILE *, fopen, NULL, (const char *path, const char *mode), (path, mode))
WRAP(void *, mmap, MAP_FAILED, (void *at, size_t size, int rights, int flags, int fd, off_t offset),
     (at, size, rights, flags, fd, offset))
// clang-format on

int __wrap_asprintf(char **text, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int size = fails() ? -1 : vasprintf(text, format, arguments);
    va_end(arguments);
    return size;
}

enum session_status __real_session_execute(const char *text, bool logs_text,
                                           struct session_reply *reply);

enum session_status __wrap_session_execute(const char *text, bool logs_text,
                                           struct session_reply *reply) {
    static bool has_started;
    if (step && text && strstr(text, ",start")) {
        if (has_started && allocations < failing)
            close(creat("done", 0666));
        failing = has_started ? failing + step : 1;
        allocations = 0;
        has_started = true;
    }
    return __real_session_execute(text, logs_text, reply);
}
// NOLINTEND(bugprone-reserved-identifier,bugprone-macro-parentheses)
