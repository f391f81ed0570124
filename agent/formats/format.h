// The output formats, and the options that shape them.
#pragma once

#include "agent/profile/view.h"

struct format_options {
    struct view_options view;
    bool total; // weights, not samples
    const char *title;
    double min_width_percent;
    bool inverted;
    int64_t flat;   // how many functions to list
    int64_t traces; // how many stacks to list
    // If this is set, a writer may call it to have the buffer written out and emptied.
    void (*drain)(struct buffer *out, void *argument);
    void *drain_argument;
};

struct format {
    const char *name;
    const char *extensions[2];
    // Puts the whole file into an empty buffer. Returns false when memory runs out.
    bool (*render)(struct buffer *out, const struct profile *profile,
                   const struct format_options *options);
    // It takes each sample's own time from the timeline, where the profile keeps one.
    bool wants_timeline;
    bool is_gzipped;
};

// Returns NULL for an unknown name.
const struct format *format_by_name(const char *name);
// Text, for an extension that is no other format's.
const struct format *format_by_path(const char *path);

bool collapsed_render(struct buffer *out, const struct profile *profile,
                      const struct format_options *options);
bool firefox_render(struct buffer *out, const struct profile *profile,
                    const struct format_options *options);
bool html_render(struct buffer *out, const struct profile *profile,
                 const struct format_options *options);
bool jfr_render(struct buffer *out, const struct profile *profile,
                const struct format_options *options);
bool pprof_render(struct buffer *out, const struct profile *profile,
                  const struct format_options *options);
bool svg_render(struct buffer *out, const struct profile *profile,
                const struct format_options *options);
bool summary_render(struct buffer *out, const struct profile *profile,
                    const struct format_options *options);
bool text_render(struct buffer *out, const struct profile *profile,
                 const struct format_options *options);

// Appends `text` for a line-based format: control characters become spaces, and `;`, if it is
// `reserved`, becomes `|`.
void format_add_on_one_line(struct buffer *out, const char *text, bool reserved);

// The same, and then a newline.
void format_add_line(struct buffer *out, const char *text);
// Appends it in quotes. `text` is valid UTF-8.
void format_add_json(struct buffer *out, const char *text);
// Appends all of `plain`, gzipped. Returns false when memory runs out.
bool format_add_gzipped(struct buffer *out, const struct buffer *plain);
// The title that was asked for, or else one that names the event. It is valid UTF-8.
void format_add_title(struct buffer *out, const struct profile *profile, uint32_t event,
                      const struct format_options *options);
