// Turns stored stacks into the profile's named ones, each frame once. For the recorder thread,
// under the guard.
#pragma once

#include "agent/profile/profile.h"
#include "native/base/record_table.h"
#include "native/symbols/kernel_symbols.h"
#include "native/symbols/symbolizer.h"

// Set the first four members, which stay the caller's, and zero the rest.
struct naming {
    struct profile *profile;
    const struct record_table *stacks;
    const struct record_table *methods;
    struct symbolizer *symbolizer;

    struct idmap stack_ids;
    struct idmap frame_ids;
    struct idmap module_ids;
    VEC(uint32_t) pieces;
    bool has_kernel_symbols;
    struct kernel_symbols kernel_symbols;
};

void naming_deinit(struct naming *naming);

// Returns the profile's stack, or 0 when memory runs out.
uint32_t naming_stack(struct naming *naming, uint32_t stored);
