// Steps out of native code that has no unwind data: import stubs, hand-written assembly, code built
// with -fno-asynchronous-unwind-tables. Each step is checked against the code, and fails rather
// than guess. Safe in signal context.
#pragma once

#include "native/modules/module_map.h"
#include "native/unwind/x86_64/lookahead.h"

// All three return false, leaving `registers` alone, if they find no caller.

// Follows the code to its exit, and takes the return address there.
bool no_data_step_by_exit(const struct module *module, const struct memory *memory,
                          struct registers *registers);

// Follows the frame pointer, if the code leads from a prologue that sets it to this very frame.
bool no_data_step_by_frame_pointer(const struct module *module, const struct memory *memory,
                                   struct registers *registers);

// The one, and else the other.
bool no_data_step(const struct module *module, const struct memory *memory,
                  struct registers *registers);
