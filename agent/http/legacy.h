// The formats of gperftools, which both google-pprof and Go's pprof read. Stacks are addresses,
// which the address book names. Each returns false when memory runs out.
#pragma once

#include "agent/profile/profile.h"

bool legacy_render_cpu(struct buffer *out, const struct profile *profile);
bool legacy_render_heap(struct buffer *out, const struct profile *profile);
bool legacy_render_growth(struct buffer *out, const struct profile *profile);
bool legacy_render_contention(struct buffer *out, const struct profile *profile);
