// One step from a native frame to its caller: a pure function of the registers, the module and a
// memory reader. Safe in signal context.
#pragma once

#include "native/modules/module_map.h"
#include "native/unwind/x86_64/registers.h"

enum unwind_status {
    UNWIND_STEPPED,
    UNWIND_FIRST_FRAME, // the unwind data says that nothing called this
    UNWIND_NO_DATA,
    UNWIND_BAD_DATA,
    UNWIND_LOST_REGISTER,
    UNWIND_BAD_STACK,
};

// Remembers the simple rules, by image and offset, so no entry is ever stale. Threads share it
// without locks. A zeroed cache is empty.
struct unwind_cache {
    struct {
        _Atomic uint64_t check;
        _Atomic uint64_t rule;
    } entries[1 << 14];
};

// `module` holds the frame's pc. `registers` change only on UNWIND_STEPPED.
enum unwind_status unwind_step(struct unwind_cache *cache, const struct module *module,
                               const struct memory *memory, struct registers *registers);
