// Steps through HotSpot's frames: interpreted, compiled and stubs. It reads the JVM's memory under
// the guard and calls none of its code. Safe in signal context.
#pragma once

#include "agent/hotspot/call_sites.h"
#include "agent/hotspot/hotspot.h"
#include "agent/hotspot/method_table.h"
#include "native/modules/module_map.h"
#include "native/unwind/x86_64/registers.h"

enum walker_status {
    WALKER_STEPPED,
    WALKER_SKIPPED_FROZEN, // it stepped, over frames of a virtual thread that it could not read
    WALKER_BAD_FRAME,
    WALKER_UNKNOWN_FRAME_SIZE,
    WALKER_DEOPTIMIZING,
};

// One walk of one thread.
struct walker {
    struct hotspot *vm;
    const struct layout *layout;
    const struct module_map *modules;
    struct record_table *call_sites;
    struct code_cache code;
    uintptr_t thread; // the JavaThread, or 0
    uintptr_t anchor; // the JavaFrameAnchor that says where Java code was left, or 0
    // The frame waits at a call that the JVM could walk too. Otherwise it may be half built, half
    // gone, or have more on the stack than its size says.
    bool is_settled;
    bool has_left_method;  // the last step was out of a Java method
    uintptr_t deoptimized; // the JVM's list of the frames that it is rebuilding, until we pass them
    struct {
        uintptr_t chunk; // the heap object that holds the current frame; 0 on the stack
        uintptr_t end;   // of the frames in it
        uintptr_t entry; // where the stack goes on after the frozen frames
        bool has_met_yield;
    } frozen;

    // What the last step passed, innermost first: one frame or more on the stack, with what they
    // inline. It is filled as far as known when a step fails.
    struct java_frame frames[256];
    size_t frame_count;

    // These spare a recursion its look-ups. What is on the stack cannot change during a walk.
    struct method_view recent[16];
    struct {
        uintptr_t pc;
        const struct call_site *site;
    } recent_sites[16];
};

// `vm` must be recognised.
void walker_init(struct walker *walker, struct hotspot *vm, const struct module_map *modules,
                 struct record_table *call_sites, uintptr_t thread);

static inline bool walker_owns(const struct walker *walker, uintptr_t pc) {
    return walker->frozen.chunk || code_cache_heap_at(&walker->code, pc);
}

// Call this when native frames end, for whatever reason. If Java code was left further up the
// stack, moves `registers` there and returns true. Unless it `may_skip` frames, it must have been
// left in the code that `registers` are in.
bool walker_take_anchor(struct walker *walker, struct registers *registers, bool may_skip);

// Moves `registers` from a frame that the walker owns to its caller, which may be native.
enum walker_status walker_step(struct walker *walker, struct registers *registers);
