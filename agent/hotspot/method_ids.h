// Makes the jmethodIDs that AsyncGetCallTrace needs in advance.
//
// The JVM never frees one, so a program that generates classes would grow for ever. We stop at a
// budget. Past it, AsyncGetCallTrace's frames in new classes are marked; the frame walker needs no
// ids. Call from JVMTI callbacks, on any thread.
#pragma once

#include <jvmti.h>

#include "agent/hotspot/hotspot.h"
#include "native/base/clock.h"

enum {
    METHOD_ID_BUDGET = 500000
};

// JDK 8 searches all of a class loader's ids to make one more, and no safepoint can begin
// meanwhile. Where ids are only a fallback, we stop there once they have cost this much CPU time.
#define METHOD_ID_THRIFT_NS (200 * NS_PER_MS)

// For a JVM that is not recognised, this also copies the methods' names into the method table.
// Returns false once the budget is spent.
bool method_ids_make(struct hotspot *vm, jvmtiEnv *jvmti, jclass class, bool is_thrifty);
