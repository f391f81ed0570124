#include "agent/cli/command.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

// Filled before main, in the order of their names.
static const struct command *commands[48];
static size_t command_count;

void command_register(const struct command *command) {
    if (command_count == ARRAY_LEN(commands))
        abort();
    size_t at = command_count++;
    for (; at > 0 && strcmp(commands[at - 1]->name, command->name) > 0; at--)
        commands[at] = commands[at - 1];
    commands[at] = command;
}

int command_fail(int status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fputs("straddle: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    return status;
}

static const struct command *find(const char *name) {
    for (size_t i = 0; i < command_count; i++)
        if (strcmp(commands[i]->name, name) == 0)
            return commands[i];
    return NULL;
}

static void print_usage(FILE *out, const struct command *command) {
    fprintf(out, "  straddle %s%s%s\n      %s\n", command->name, *command->name ? " " : "",
            command->usage, command->summary);
}

static void print_overview(FILE *out) {
    fputs("Straddle profiles programs that are half JVM and half native.\n\n", out);
    for (size_t i = 0; i < command_count; i++)
        if (commands[i]->summary)
            print_usage(out, commands[i]);
    fputs("\n`straddle COMMAND --help` lists a command's options.\n", out);
}

static bool asks_for_help(int argc, char **argv) {
    for (int i = 1; i < argc && strcmp(argv[i], "--") != 0; i++)
        if (strcmp(argv[i], "--help") == 0 || strcmp(argv[i], "-h") == 0)
            return true;
    return false;
}

int command_main(int argc, char **argv) {
    if (argc < 2) {
        print_overview(stderr);
        return COMMAND_BAD_USAGE;
    }
    const struct command *named = *argv[1] ? find(argv[1]) : NULL;
    const struct command *command = named ? named : find("");
    if (asks_for_help(argc, argv)) {
        if (named && named->summary)
            print_usage(stdout, named);
        else
            print_overview(stdout);
        if (command && command->print_help)
            command->print_help();
        return 0;
    }
    if (!command)
        return command_fail(COMMAND_BAD_USAGE, "unknown command '%s'; see --help", argv[1]);
    return named ? command->run(argc - 1, argv + 1) : command->run(argc, argv);
}
