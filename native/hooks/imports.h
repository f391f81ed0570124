// Patches import tables: the only code in the agent that does. A patch is never undone.
#pragma once

#include <link.h>

#include "native/base/util.h"

// A hook takes the function's arguments, at most five, padded to five, and as its sixth what the
// import pointed to before. It must forward to that.
struct import_hook {
    const char *name;
    void *hook;
    void *default_target; // filled by imports_add
};

// Call this for all hooks before the first imports_patch. `hook` must live as long as the process.
void imports_add(struct import_hook *hook);

// Patches one relocated object, under the loader lock. Patching it again changes nothing.
void imports_patch(const struct dl_phdr_info *info);
