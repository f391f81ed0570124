// The viewer: one page that holds the whole profile, but for what the filters leave out.
// The other display options set its first state. All return false when memory runs out.
#pragma once

#include "agent/formats/format.h"

// Opens on the call tree, where html_render opens on the flame graph.
bool html_render_tree(struct buffer *out, const struct profile *profile,
                      const struct format_options *options);

// Compares the means per run. Samples carry the labels `side` (`before` or `after`) and `run`.
bool html_render_diff(struct buffer *out, const struct profile *profile,
                      const struct format_options *options);
