// What a native method is bound to while its calls are counted. Thunk N counts a call of method N,
// makes it the thread's current one, and jumps to its function. It touches no argument and makes no
// frame, and as part of this library it has unwind data.
#pragma once

#define JNI_METHOD_LIMIT 8192
#define JNI_THUNK_SIZE 11
// Threads spread over this many sets of counters, so that they seldom share a cache line.
#define JNI_STRIPE_BITS 5
#define JNI_ROW_SIZE 128 // the bytes of one method's counters, of which `calls` is the first

#ifndef __ASSEMBLER__
#include "native/base/util.h"

extern const char straddle_jni_thunks[];
extern void *_Atomic jni_thunk_targets[JNI_METHOD_LIMIT];
extern char *jni_counter_rows; // by stripe and method
extern SIGNAL_SAFE_TLS uint32_t jni_current_method;

// The thunks compute the same.
static inline uint32_t jni_stripe(void) {
    return (uint32_t)((uintptr_t)pthread_self() >> 12) * 0x9e3779b1U >> (32 - JNI_STRIPE_BITS);
}
#endif
