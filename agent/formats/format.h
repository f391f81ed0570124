// The output formats, and the options that shape them.
#pragma once

#include "agent/profile/view.h"

struct format_options {
    struct view_options view;
    bool total; // nanoseconds, not samples
    const char *title;
    double min_width_percent;
    bool inverted;
    int64_t flat;   // how many functions to list
    int64_t traces; // how many stacks to list
};

struct format {
    const char *name;
    const char *extensions[2];
    // Appends the whole file. Returns false when memory runs out. NULL for JFR, which is written as
    // the recording goes; see jfr.h.
    bool (*render)(struct buffer *out, const struct profile *profile,
                   const struct format_options *options);
};

// Returns NULL for an unknown name.
const struct format *format_by_name(const char *name);
// Text, for an extension that is no other format's.
const struct format *format_by_path(const char *path);

bool collapsed_render(struct buffer *out, const struct profile *profile,
                      const struct format_options *options);
bool html_render(struct buffer *out, const struct profile *profile,
                 const struct format_options *options);
bool text_render(struct buffer *out, const struct profile *profile,
                 const struct format_options *options);

// Appends `text` for a line-based format: control characters become spaces, and `;`, if it is
// `reserved`, becomes `|`.
void format_add_on_one_line(struct buffer *out, const char *text, bool reserved);
