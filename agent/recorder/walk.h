// The unified walk: one loop over native and Java frames, from a signal's context to the thread's
// first frame. Safe in signal context, under the guard.
#pragma once

#include "agent/hotspot/asgct.h"
#include "agent/options/options.h"
#include "agent/recorder/trace.h"
#include "native/unwind/unwind.h"

// With walker=asgct: how the two sources compared, on samples where both gave Java frames.
struct walk_comparison {
    _Atomic uint64_t same;
    _Atomic uint64_t other_methods;
    _Atomic uint64_t other_lines;
};

// Shared by all threads.
struct walk_setup {
    const struct module_map *modules;
    struct unwind_cache *cache;
    struct hotspot *vm; // NULL without a JVM
    enum walker_choice mode;
    struct walk_comparison *comparison;
    struct record_table *call_sites;
};

// One walk. The caller provides the first members, and zeroes the rest.
struct walk {
    const ucontext_t *context;
    struct trace trace;
    struct asgct_frame *asgct_frames; // room for `trace.limit` + 1
    // Without a context, it walks another thread, which is blocked at these registers.
    struct registers blocked;
    uintptr_t thread; // its JavaThread, or 0

    bool met_unknown_code;
    bool lacks_java_frames; // it broke off where Java frames may lie beyond
    size_t method_count;
    // The first frame that the JVM could walk from too, and how many methods come before it.
    bool has_settled;
    struct registers settled;
    size_t methods_before_settled;
};

// Leaves at least one frame in `walk->trace`.
void walk_stack(const struct walk_setup *setup, struct walk *walk);
