// Finds the caller of a frame that was interrupted, or that made a call the JVM keeps no record of.
// Each candidate is checked, and a step fails rather than guess. Safe in signal context.
#pragma once

#include "agent/hotspot/walker.h"

// The interpreter is building or removing a frame. Returns false, leaving `registers` alone, if the
// frame pointer is that of the running method after all.
bool unsettled_leave_interpreter(struct walker *walker, struct registers *registers);

// `has_frame` tells whether the method was in its body, where its debug data holds.
bool unsettled_leave_nmethod(struct walker *walker, const struct blob *blob,
                             struct registers *registers, bool *has_frame);

bool unsettled_leave_stub(struct walker *walker, const struct blob *blob,
                          struct registers *registers);
