// Steps through the frames of a virtual thread that are still frozen, and on to its carrier.
//
// When a virtual thread resumes, the JVM thaws only its top frames. The last of them returns to a
// barrier, and the rest stay in a list of chunks on the heap. Safe in signal context.
#pragma once

#include "agent/hotspot/walker.h"

// Whether `blob` holds the routines that thaw frames, and the barrier.
bool continuation_owns(const struct walker *walker, const struct blob *blob);

// Whether `pc` is the barrier, as a return address.
bool continuation_is_barrier(const struct walker *walker, const struct blob *blob, uintptr_t pc);

// Whether frozen frames lie between a frame of `method` and the caller at `pc` that the JVM gives
// for it.
bool continuation_hides_frames(const struct walker *walker, uintptr_t method, uintptr_t pc);

// From that blob: into the frozen frames, or past them. Returns WALKER_BAD_FRAME, having changed
// nothing, if no continuation is mounted.
enum walker_status continuation_step_stub(struct walker *walker, const struct blob *blob,
                                          struct registers *registers);

// The step while `walker->frozen.chunk` is set. `registers` then point into the chunk.
enum walker_status continuation_step_frozen(struct walker *walker, struct registers *registers);
