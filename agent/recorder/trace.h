// The frames of one walk, leaf first. Past its limit it keeps both ends, with a marker between
// them. Safe in signal context.
#pragma once

#include "agent/samples/raw_frame.h"

struct trace {
    uint64_t *frames; // room for trace_capacity(limit)
    size_t count;
    size_t limit;
    bool is_truncated;
};

static inline size_t trace_capacity(size_t limit) {
    return 2 * limit + 2;
}

// Call this after the last frame.
static inline void trace_cut(struct trace *trace) {
    if (trace->count <= trace->limit)
        return;
    size_t root_part = trace->limit / 2;
    size_t at = trace->limit - root_part;
    uint64_t *root_frames = trace->frames + trace->count - root_part;
    trace->frames[at++] = raw_frame_of_gap(GAP_TRUNCATED);
    for (size_t i = 0; i < root_part; i++)
        trace->frames[at++] = root_frames[i];
    trace->count = at;
    trace->is_truncated = true;
}

static inline void trace_add(struct trace *trace, uint64_t frame) {
    if (trace->count == trace_capacity(trace->limit))
        trace_cut(trace);
    trace->frames[trace->count++] = frame;
}
