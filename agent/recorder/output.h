// One file that a recording writes. For one thread at a time.
#pragma once

#include <sys/stat.h>

#include "agent/formats/format.h"
#include "agent/formats/jfr.h"
#include "native/base/error.h"

struct output {
    const struct format *format;
    struct buffer path; // empty for the log
    bool is_replaced;   // through a temporary file, so that a failure leaves the old one
    bool has_failed;
    // JFR only:
    int fd; // -1 until the first write
    struct stat identity;
    struct jfr_writer jfr;
};

// Makes sure now that the file can be written later, and changes no file that exists. `pattern` is
// NULL for the log, and `format` NULL to go by the extension. Call output_deinit whatever the
// result.
bool output_init(struct output *output, const char *pattern, const struct format *format,
                 struct error *error);
void output_deinit(struct output *output);

static inline bool output_needs_timeline(const struct output *output) {
    return !output->format->render;
}

// JFR is extended by every call; other formats are written by the `last`. Logs its own failures.
// Returns whether the file now holds the whole profile.
bool output_write(struct output *output, const struct profile *profile,
                  const struct format_options *options, bool last);
