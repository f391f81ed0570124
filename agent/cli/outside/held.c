#include "agent/cli/outside/held.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

#include "agent/cli/command.h"
#include "native/base/vec.h"

enum {
    CANNOT_EXECUTE = 126
};

bool held_start(struct child *child, const char *program, char **arguments, int *gate,
                struct error *error) {
    int ends[2];
    char number[16];
    size_t count = 0;
    while (arguments[count])
        count++;
    char *first[] = {"straddle", "held", "--", number, (char *)program};
    AUTO_FREE char **words = calloc(ARRAY_LEN(first) + count + 1, sizeof *words);
    if (!words || socketpair(AF_UNIX, SOCK_STREAM, 0, ends) != 0)
        return error_set(error, "cannot start %s: %s", program, strerror(errno));
    fcntl(*gate = ends[0], F_SETFD, FD_CLOEXEC);
    snprintf(number, sizeof number, "%d", ends[1]);
    memcpy(words, first, sizeof first);
    memcpy(words + ARRAY_LEN(first), arguments, count * sizeof *words);
    bool has_started =
        child_start(child, "/proc/self/exe", words, (const char *const[]){NULL}, error);
    close(ends[1]);
    return has_started && (read(*gate, number, 1) == 1 ||
                           error_set(error, "cannot start %s: the child ended first", program));
}

void held_release(int gate) {
    send(gate, "", 1, MSG_NOSIGNAL);
}

// The arguments are `-- GATE PROGRAM NAME...`.
static int run(int argc, char **argv) {
    int gate = argc > 4 ? (int)strtol(argv[2], NULL, 10) : -1;
    char byte;
    if (send(gate, "", 1, MSG_NOSIGNAL) != 1 || read(gate, &byte, 1) != 1)
        return CANNOT_EXECUTE;
    close(gate);
    execv(argv[3], argv + 4);
    return command_fail(CANNOT_EXECUTE, "cannot run %s: %s", argv[3], strerror(errno));
}

COMMAND(held, "held", "", NULL, run)
