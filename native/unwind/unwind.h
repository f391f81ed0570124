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
    struct unwind_cached {
        _Atomic uint64_t check;
        _Atomic uint64_t rule;
    } entries[1 << 14];
};

// `module` holds the frame's pc. `registers` change only on UNWIND_STEPPED.
enum unwind_status unwind_step(struct unwind_cache *cache, const struct module *module,
                               const struct memory *memory, struct registers *registers);

// Does the same for as many callers in a row as stay in the module and have their rules in the
// cache, up to `room`. It reads this process, and needs `guard_is_direct` and a frame that was not
// interrupted. Returns how many it left, with `tag` plus each one's offset in `sites`.
size_t unwind_run(struct unwind_cache *cache, const struct module *module,
                  struct registers *registers, uint64_t tag, uint64_t *sites, size_t room);
