// What we know of the process's JVM. It lives as long as the process; jvm.c fills it, and signal
// handlers read it.
#pragma once

#include <jni.h>

#include "agent/hotspot/continuation_layout.h"
#include "agent/hotspot/layout.h"
#include "native/base/record_table.h"

struct named_stub {
    uintptr_t start;
    uintptr_t end;
    uint32_t name; // in `methods`
};

struct asgct_trace;

struct hotspot {
    bool is_recognised; // `layout` is filled, so the frame walker can run
    struct layout layout;
    struct continuation_layout continuations;
    struct record_table *methods; // see method_table.h
    void (*async_get_call_trace)(struct asgct_trace *trace, jint depth, void *context); // or NULL

    // The pthread key that holds the JVM's Thread *, below its generation. 0 until found.
    _Atomic uint64_t thread_key;
    // Where a JavaThread holds its JNIEnv, and what that points to. Both 0 until the JVM has
    // started.
    _Atomic intptr_t env_offset;
    _Atomic uintptr_t env_functions;

    // The routines that share one blob and its name. Append-only.
    struct named_stub stubs[1024];
    _Atomic size_t stub_count;
};

// The rest is safe in signal context, under the guard.

// The calling thread's JNIEnv as JVMTI gave it, for a JVM that is not recognised. GetEnv is not
// safe in a handler: it can allocate the JVM's thread-local storage.
extern SIGNAL_SAFE_TLS JNIEnv *hotspot_announced_env;

// The calling thread's Thread *, of any kind; 0 if it has none or the JVM is not recognised.
uintptr_t hotspot_current_thread(struct hotspot *vm);

// The same, but 0 for threads that we know to run no Java code, such as the collector's.
uintptr_t hotspot_current_java_thread(struct hotspot *vm);

// NULL unless the calling thread is a Java thread of a started JVM.
JNIEnv *hotspot_current_env(struct hotspot *vm);

static inline const struct named_stub *hotspot_find_stub(const struct hotspot *vm, uintptr_t pc) {
    for (size_t i = vm->stub_count; i-- > 0;)
        if (pc >= vm->stubs[i].start && pc < vm->stubs[i].end)
            return &vm->stubs[i];
    return NULL;
}
