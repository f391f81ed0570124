// Turns what a physical frame holds into the walker's list of Java frames. Safe in signal context.
#pragma once

#include "agent/hotspot/walker.h"

// Returns NULL if `method` is not a Method *. The view is valid until the next call.
const struct method_view *frames_view_method(struct walker *walker, uintptr_t method);

void frames_add(struct walker *walker, uint32_t method, int32_t bci, enum java_tier tier);

// Adds a compiled method and all that is inlined into it at `scope` (0: the method alone). Returns
// false, having added nothing, if the debug data does not hold together.
bool frames_add_compiled(struct walker *walker, const struct blob *blob, uint32_t scope);

void frames_add_stub(struct walker *walker, const struct blob *blob, uintptr_t pc);
