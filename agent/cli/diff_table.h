// The table of a comparison: its functions, the largest change first.
#pragma once

#include "agent/cli/table.h"
#include "agent/formats/format.h"

// `profile` is as comparison.h describes it. Returns false when memory runs out.
bool diff_table_render(struct buffer *out, const struct profile *profile,
                       const struct view_options *options, const struct table_options *table);
