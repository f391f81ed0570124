// Steps out of interrupted native code that has no unwind data: import stubs, hand-written
// assembly, and the end of glibc's clone. Safe in signal context.
#pragma once

#include "native/modules/module_map.h"
#include "native/unwind/x86_64/lookahead.h"

// Follows the code to its exit, and takes the return address there if a call stands before it.
// Returns false, leaving `registers` alone, if it finds none.
bool no_data_step(const struct module *module, const struct memory *memory,
                  struct registers *registers);
