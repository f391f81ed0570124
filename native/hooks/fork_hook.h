// Tells a listener of a fork from outside all fork handlers, so that it may allocate in the child.
#pragma once

#include "native/base/util.h"

struct fork_listener {
    bool (*before)(void); // its result is passed on
    void (*after_in_parent)(bool result);
    void (*after_in_child)(bool result);
};

// Call once, before the first imports_patch.
void fork_hook_add(struct fork_listener listener);
