// The profile as the page holds it, which docs/viewer.md describes. agent/viewer/data.js and
// read/html.c read it.
#pragma once

#include "agent/profile/view.h"

enum {
    HTML_DATA_VERSION = 2
};

#define HTML_DATA_START "<script id=\"profile\" type=\"application/json\">"
// A number is zigzagged, and then written five bits a digit from the low end. The digits from 32
// up say that more follow.
#define HTML_DIGITS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"

extern const char *const html_kind_names[FRAME_KIND_COUNT];

// Appends a JSON string that cannot end the script element around it.
void html_add_string(struct buffer *out, const char *text);

// Appends the members for the tables, each after a comma. `chosen` says which totals to take, by
// id. `keeps_labels` keeps also the sets of labels that none of those has.
bool html_add_tables(struct buffer *out, const struct profile *profile, const bool *chosen,
                     const struct label_style *style, bool keeps_labels);

// Which totals of any event pass the filters, by id. The caller frees it. NULL without memory.
bool *html_choose_totals(const struct profile *profile, const struct view_options *options);
