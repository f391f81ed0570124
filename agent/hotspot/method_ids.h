// Makes the jmethodIDs that AsyncGetCallTrace needs in advance.
//
// The JVM never frees one, so a program that generates classes would grow for ever. We stop at a
// budget. Past it, AsyncGetCallTrace's frames in new classes are marked; the frame walker needs no
// ids. Call from JVMTI callbacks, on any thread.
#pragma once

#include <jvmti.h>

#include "agent/hotspot/hotspot.h"

enum {
    METHOD_ID_BUDGET = 500000
};

// For a JVM that is not recognised, this also copies the methods' names into the method table.
// Returns false once the budget is spent.
bool method_ids_make(struct hotspot *vm, jvmtiEnv *jvmti, jclass class);
