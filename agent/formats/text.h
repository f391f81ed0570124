// A part of the text report.
#pragma once

#include "agent/formats/format.h"

// Appends the counters, by group and subject. Those of `trace` make a histogram of latencies.
// Returns false when memory runs out.
bool text_add_counters(struct buffer *out, const struct profile *profile);
