// Reads a command line. Every option of the agent is a flag, as `--name`, `--name VALUE` or
// `--name=VALUE`, with asprof's letters for the common ones. Dashes within a name do not count.
#pragma once

#include "agent/options/options.h"

// A flag that only this command has. It hides an option of the same name or letter.
struct flag {
    const char *name;
    char letter;        // 0 for none
    const char *value;  // how its value is shown; NULL if it takes none
    const char **found; // receives the value, or "" if it takes none; NULL if only for the help
    const char *help;
};

struct flags {
    struct buffer options;   // in the agent's grammar, each followed by a comma; paths are absolute
    VEC(char *) words;       // the arguments that are no flags
    VEC(const char *) files; // the values of -f, as given. They are not in `options`.
};

#define AUTO_FLAGS CLEANUP(flags_deinit)

// `own` ends with a flag without a name, or is NULL. Call flags_deinit whatever the result.
bool flags_parse(struct flags *flags, int argc, char **argv, const struct flag *own,
                 struct error *error);
void flags_deinit(struct flags *flags);

// Appends `name=value,` to options, with the commas of the value kept. `value` may be NULL.
void flags_add_option(struct buffer *options, const char *name, const char *value);

// Prints the command's own flags, and the options of the groups named, up to a NULL.
void flags_print_help(const struct flag *own, const char *const *groups);
