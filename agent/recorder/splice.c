// Signal context.
#include "agent/recorder/splice.h"

static int collect(const struct walk_setup *setup, struct walk *walk, bool repaired) {
    return asgct_collect(setup->vm, walk->context, repaired ? &walk->settled : NULL,
                         walk->asgct_frames, walk->trace.limit + 1);
}

// The position of the trace's method number `skipped`, or its end.
static size_t find_method(const struct trace *trace, size_t skipped) {
    size_t at = 0;
    while (at < trace->count && !(raw_frame_is_method(trace->frames[at]) && skipped-- == 0))
        at++;
    return at;
}

static void keep_leaf_frames(struct trace *trace, size_t methods) {
    // In a trace that was cut, only the frames before the cut are next to the leaf.
    size_t end = trace->is_truncated ? trace->limit - trace->limit / 2 + 1 : trace->count;
    trace->count = MIN(find_method(trace, methods), end);
}

bool splice_java_only(const struct walk_setup *setup, struct walk *walk) {
    struct trace *trace = &walk->trace;
    int count = collect(setup, walk, false);
    bool repaired = count <= 0 && walk->has_settled;
    if (repaired)
        count = collect(setup, walk, true);
    if (count <= 0)
        return false;
    keep_leaf_frames(trace, repaired ? walk->methods_before_settled : 0);
    // Without the layout, this is merely where the Java frames begin.
    if (!setup->vm->is_recognised && trace->count > 0 &&
        trace->frames[trace->count - 1] == raw_frame_of_gap(GAP_UNKNOWN_CODE)) {
        trace->count--;
        walk->met_unknown_code = false;
    }
    for (int i = 0; i < count; i++)
        trace_add(trace, raw_frame_of_java(asgct_resolve(setup->vm, &walk->asgct_frames[i])));
    trace_add(trace, raw_frame_of_gap(GAP_JAVA_ONLY));
    return true;
}

static uint32_t line_of(const struct hotspot *vm, struct java_frame frame) {
    return method_record_line(record_table_data(vm->methods, frame.method), MAX(frame.bci, 0));
}

// If the collected methods are the walker's, after its first `skipped`, takes their positions.
static bool adopt(const struct walk_setup *setup, struct walk *walk, int count, size_t skipped) {
    struct trace *trace = &walk->trace;
    size_t first = find_method(trace, skipped);
    if (count < 0 || (size_t)count + skipped != walk->method_count)
        return false;
    const struct asgct_frame *theirs = walk->asgct_frames;
    for (size_t at = first; at < trace->count; at++)
        if (raw_frame_is_method(trace->frames[at]) &&
            asgct_resolve(setup->vm, theirs++).method != raw_frame_java(trace->frames[at]).method)
            return false;

    bool same_lines = true;
    theirs = walk->asgct_frames;
    for (size_t at = first; at < trace->count; at++) {
        if (!raw_frame_is_method(trace->frames[at]))
            continue;
        struct java_frame ours = raw_frame_java(trace->frames[at]);
        struct java_frame adopted = {ours.method, MAX(theirs->bci, -1), ours.tier};
        theirs++;
        // AsyncGetCallTrace knows a running interpreted method's position only as of its last call.
        same_lines &= ours.bci == adopted.bci || (at == 0 && ours.tier == TIER_INTERPRETED) ||
                      line_of(setup->vm, ours) == line_of(setup->vm, adopted);
        trace->frames[at] = raw_frame_of_java(adopted);
    }
    (*(same_lines ? &setup->comparison->same : &setup->comparison->other_lines))++;
    return true;
}

void splice_asgct(const struct walk_setup *setup, struct walk *walk) {
    if (!walk->trace.is_truncated) {
        int count = collect(setup, walk, false);
        if (adopt(setup, walk, count, 0))
            return;
        int repaired_count = walk->has_settled ? collect(setup, walk, true) : -1;
        if (adopt(setup, walk, repaired_count, walk->methods_before_settled))
            return;
        if (count > 0 || repaired_count > 0)
            setup->comparison->other_methods++;
    }
    if (!splice_java_only(setup, walk)) {
        keep_leaf_frames(&walk->trace, 0);
        trace_add(&walk->trace, raw_frame_of_gap(GAP_ASGCT_FAILED));
    }
}
