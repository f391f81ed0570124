// A subcommand of `straddle`. Each is one file, which declares it with COMMAND.
#pragma once

#include "native/base/error.h"

enum {
    COMMAND_FAILED = 1, // exit statuses
    COMMAND_BAD_USAGE = 2
};

struct command {
    const char *name;    // "" for the one that runs when the first word names no other
    const char *usage;   // what follows the name
    const char *summary; // one line for `straddle --help`; NULL for one that users do not call
    // `argv[0]` is the command's name. Returns the exit status.
    int (*run)(int argc, char **argv);
    void (*print_help)(void); // what `straddle NAME --help` prints after the summary; or NULL
};

void command_register(const struct command *command);

#define COMMAND(id, ...)                                                                           \
    static const struct command command_##id = {__VA_ARGS__};                                      \
    __attribute__((constructor)) static void register_##id(void) {                                 \
        command_register(&command_##id);                                                           \
    }

// Runs the command that the arguments name.
int command_main(int argc, char **argv);

// Prints `straddle: MESSAGE` on stderr, and returns `status`.
int command_fail(int status, const char *format, ...) PRINTF_LIKE(2);
