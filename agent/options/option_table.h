// Every option, once: for the parser, the command's flags, its help and docs/options.md.
#pragma once

#include "agent/options/options.h"

struct option_row {
    const char *name;
    // How its value is shown: NULL if it takes none, in brackets if it may be left out, and words
    // between `|` for a choice.
    const char *value;
    // `value` is NULL if none was given. An error says what is wrong with the value, and no more.
    bool (*apply)(struct options *options, const struct option_row *row, const char *value,
                  struct error *error);
    size_t member; // an offset in struct options or a constant, for an `apply` that serves several
                   // rows
    const char *help;
};

// Each list ends with an item without a name.
struct option_group {
    const char *name;
    const struct option_row *rows;
};

extern const struct option_group option_groups[];
extern const struct option_row event_option_rows[], naming_option_rows[], output_option_rows[];

// NOLINTBEGIN(bugprone-macro-parentheses): these declare names and take types
#define OPTION_EACH(row)                                                                           \
    for (const struct option_group *group = option_groups; group->name; group++)                   \
        for (const struct option_row *row = group->rows; row->name; row++)

// These begin a row's `apply`.
#define SHARED_OPTION(name)                                                                        \
    bool name(struct options *options, const struct option_row *row, const char *value,            \
              struct error *error)
#define OPTION(name) static SHARED_OPTION(name)
#define OPTION_MEMBER(type) ((type *)((char *)options + row->member))
// NOLINTEND(bugprone-macro-parentheses)

SHARED_OPTION(option_set_flag);
SHARED_OPTION(option_set_text);
SHARED_OPTION(option_set_choice);
SHARED_OPTION(option_add_pattern);

// Returns NULL for an unknown name.
const struct option_row *option_table_find(const char *name);
const char *option_table_nearest(const char *name);

// async-profiler's options that we lack, up to a NULL.
extern const char *const option_names_ignored[];

void options_warn(struct options *options, const char *format, ...) PRINTF_LIKE(2);
