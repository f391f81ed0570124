// What the user asked to trace, and which symbols and Java methods that means.
//
// `*` stands for any text. A pattern fits a symbol as the linker has it, or demangled with or
// without its template arguments. One with a dot or a slash also fits `package.Class.method`.
// A pair, `ENTER..LEAVE`, fits nothing itself, and has a pattern for each end.
#pragma once

#include "native/base/buffer.h"

struct trace_pattern {
    char *text; // with dots for slashes
    char *clue; // part of every symbol that it fits
    bool is_exact;
    bool may_be_java;
    struct trace_pattern *ends; // two, or NULL unless it is a pair
};

// Returns false when memory runs out. It needs its deinit either way.
bool trace_pattern_init(struct trace_pattern *pattern, const char *text);
void trace_pattern_deinit(struct trace_pattern *pattern);

// If the pattern fits, these replace the content of `name` by what to call the function.
bool trace_pattern_fits_symbol(const struct trace_pattern *pattern, const char *symbol,
                               struct buffer *name);
bool trace_pattern_fits_method(const struct trace_pattern *pattern, const char *method,
                               struct buffer *name);

// The one name of all that an exact pattern fits.
void trace_pattern_name(const struct trace_pattern *pattern, struct buffer *name);
