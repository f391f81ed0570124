// One file that a recording writes. For one thread at a time.
#pragma once

#include "agent/formats/jfr.h"
#include "agent/options/options.h"
#include "agent/recorder/claim.h"

struct output {
    const struct format *format;
    struct buffer path;
    bool is_regular;  // or else a device or a pipe
    bool is_replaced; // through a temporary file, so that a failure leaves the old one
    struct claim claim;
    bool has_failed; // the last write did
    struct error failure;
    struct jfr_writer jfr;
};

// Makes sure now that the file can be written later, and changes no file that exists. `format` is
// NULL to go by the extension. `number` is the file's in its series. Call output_deinit whatever
// the result.
bool output_init(struct output *output, const char *pattern, unsigned number,
                 const struct format *format, struct error *error);
void output_deinit(struct output *output);

// It is extended as the recording goes, from the profile's timeline.
static inline bool output_is_streamed(const struct output *output) {
    return output->format->render == jfr_render;
}

// Brings the file up to date, and keeps other processes from it until output_release. Unless it is
// the `last` write, a file that cannot be changed in one step is left alone. Logs its own failures.
bool output_write(struct output *output, struct profile *profile, const struct options *options,
                  bool last);

// Appends the chunks of another JFR file.
void output_append_jfr(struct output *output, const struct profile *profile, const char *path);

// A later write takes the file again, and extends it if it is unchanged.
void output_release(struct output *output);
