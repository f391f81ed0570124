// Remembers a number for each thing that native code holds from the JVM: the method that made a
// global reference, or the size of a copy of an array. Any thread may call.
#pragma once

#include "native/base/util.h"

// Returns false when two million are held, or memory runs out.
bool jni_held_put(const void *thing, int64_t number);
// Returns false for a thing that is not held.
bool jni_held_take(const void *thing, int64_t *number);

// Whether a put has failed since the last clearing.
bool jni_held_overflowed(void);
void jni_held_clear(void);
