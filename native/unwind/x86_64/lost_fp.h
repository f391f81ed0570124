// Steps out of a frame whose unwind data needs rbp, where that is unknown: the kernel tells only
// the sp and pc of a blocked thread. Safe in signal context.
#pragma once

#include "native/unwind/unwind.h"

// Works out rbp from the function's instructions, and checks the return address that this leads to.
// Returns false, leaving `registers` alone, if it cannot be sure.
bool lost_fp_step(struct unwind_cache *cache, const struct module *module,
                  const struct memory *memory, struct registers *registers);
