// Puts AsyncGetCallTrace's Java frames into a walk's trace. It gives no stack addresses, so native
// frames can go between them only where the frame walker found the same methods. Safe in signal
// context, under the guard.
#pragma once

#include "agent/recorder/walk.h"

// For a walk that broke off: keeps its leaf-most native frames, and puts all the Java frames under
// them. Returns false, changing nothing, if AsyncGetCallTrace has none.
bool splice_java_only(const struct walk_setup *setup, struct walk *walk);

// For a finished walk: replaces its Java frames.
void splice_asgct(const struct walk_setup *setup, struct walk *walk);
