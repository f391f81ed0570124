// The writers of a comparison. Each takes a profile as comparison.h describes it.
#pragma once

#include "agent/formats/format.h"
#include "agent/profile/comparison.h"

// Each stack with two counts, as flamegraph.pl takes them.
bool diff_render_collapsed(struct buffer *out, const struct profile *profile,
                           const struct format_options *options);
bool diff_render_svg(struct buffer *out, const struct profile *profile,
                     const struct format_options *options);
