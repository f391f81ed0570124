// Asks HotSpot's AsyncGetCallTrace for the calling thread's Java frames, with its faults contained.
// Safe in signal context, under the guard.
#pragma once

#include "agent/hotspot/walker.h"
#include "native/base/hash.h"

// The JVM's own types, which it declares in no header.
struct asgct_frame {
    jint bci;
    jmethodID method;
};

struct asgct_trace {
    JNIEnv *env;
    jint count; // negative on failure
    struct asgct_frame *frames;
};

// Fills `frames`, innermost first, and returns how many there are, or a negative number. With
// `start`, the JVM is asked to begin there and not at the interrupted context.
int asgct_collect(struct hotspot *vm, const ucontext_t *context, const struct registers *start,
                  struct asgct_frame *frames, size_t capacity);

// The frame's `method` is 0 if the JVM had no id for it.
struct java_frame asgct_resolve(struct hotspot *vm, const struct asgct_frame *frame);

// The method table's key for a method of a JVM that is not recognised.
static inline uint64_t asgct_method_key(jmethodID method) {
    return hash_word((uintptr_t)method);
}
