// Reads a compiled method's debug data, under the guard. Safe in signal context.
#pragma once

#include "agent/hotspot/code_cache.h"

// One of the methods that are active at a pc.
struct scope {
    uintptr_t method;
    int32_t bci;     // -1 on entry, before the first bytecode
    uint32_t caller; // the scope that this one is inlined into; 0 for none
};

struct scope_lookup {
    uint32_t scope; // the innermost one; 0 for none
    bool is_exact;  // the JVM recorded this very pc, as it does for each call that can reach a
                    // safepoint
};

// The scope of the first recorded pc at or after `pc`. A pc is recorded at the end of its code.
struct scope_lookup nmethod_find_scope(const struct layout *layout, const struct blob *blob,
                                       uintptr_t pc);
struct scope nmethod_read_scope(const struct layout *layout, const struct blob *blob,
                                uint32_t scope);

// A deoptimized frame's return address is a handler; this gives the real one. Others are unchanged.
uintptr_t nmethod_original_pc(const struct layout *layout, const struct blob *blob, uintptr_t pc,
                              uintptr_t sp);

// Whether `pc` is past the method's body, among its call stubs and handlers.
bool nmethod_is_in_stubs(const struct layout *layout, const struct blob *blob, uintptr_t pc);
