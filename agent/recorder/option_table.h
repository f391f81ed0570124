// Every option, once: for the parser and for docs/options.md.
#pragma once

#include "agent/recorder/options.h"

struct option_row {
    const char *name;
    // How its value is shown: NULL if it takes none, in brackets if it may be left out, and words
    // between `|` for a choice.
    const char *value;
    // `value` is NULL if none was given. An error says what is wrong with the value, and no more.
    bool (*apply)(struct options *options, const struct option_row *row, const char *value,
                  struct error *error);
    size_t member; // the offset in struct options, for an `apply` that serves several rows
    const char *help;
};

extern const struct option_row option_rows[];
extern const size_t option_row_count;

// async-profiler's options that we lack, up to a NULL.
extern const char *const option_names_ignored[];

void options_warn(struct options *options, const char *format, ...) PRINTF_LIKE(2);
