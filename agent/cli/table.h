// What the tables of `top` and `diff` share.
#pragma once

#include "native/base/buffer.h"
#include "native/base/error.h"

struct table_flags {
    const char *json;
    const char *limit;
    const char *sort;
};

// clang-format off
#define TABLE_FLAGS(given) \
    {"json", 0, NULL, &(given).json, "Write the table as JSON."}, \
    {"limit", 0, "N", &(given).limit, "List N functions, or all for 0. Default: 30, and all in JSON."}, \
    {"sort", 0, "self|total", &(given).sort, "Rank functions by their own share, or with their callees. Default: `self`."}
// clang-format on

struct table_options {
    bool is_json;
    size_t limit;
    bool by_total;
    size_t columns; // of the terminal; 0 if the output is none
};

bool table_parse(struct table_options *options, const struct table_flags *given, bool has_files,
                 struct error *error);

// Ends the line that began at `start` with a name. What the terminal has no room for is cut from
// the name's middle.
void table_end_line(struct buffer *out, size_t start, const char *name,
                    const struct table_options *options);
