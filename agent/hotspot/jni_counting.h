// Counts what crosses the JNI boundary, for each native method. Nothing is set up before the first
// start. From then on the thunks and the wrapped JNI functions stay, since another agent may have
// put its own on top of them, and the counters only run on.
#pragma once

#include <jvmti.h>
#include <stdatomic.h>

#include "agent/hotspot/x86_64/jni_thunks.h"
#include "native/base/error.h"

enum jni_tally {
    TALLY_CALLS,
    TALLY_UPCALLS,
    TALLY_LOOKUPS,
    TALLY_COPIES,
    TALLY_COPIED_BYTES,
    TALLY_CRITICALS,
    TALLY_CRITICAL_NS,
    TALLY_LONG_CRITICALS,
    TALLY_GLOBAL_REFS,
    TALLY_GLOBAL_REFS_KEPT,
    TALLY_COUNT
};

// What the counts lack.
struct jni_shortfall {
    bool began_late; // methods that were bound before have no `calls`
    bool too_many_methods;
    bool too_much_held; // references and array elements went untracked
    bool table_refused; // there are only `calls`
};

// These are for one thread at a time.
bool jni_counting_start(JavaVM *java_vm, int64_t long_critical_ns, struct error *error);
void jni_counting_stop(void);
struct jni_shortfall jni_counting_shortfall(void);
// Method 0 stands for code outside any native method.
uint32_t jni_counting_methods(void);
// Gives the method's name, which is never freed, or NULL while it is not known yet.
const char *jni_counting_read(uint32_t method, int64_t tallies[TALLY_COUNT]);

// The rest is for jni_functions.c, on any thread.

extern int64_t jni_long_critical_ns;

// Whether to count a JNI call that returns to `caller`. The JVM's calls and ours do not count.
bool jni_counting_wants(const void *caller);
// The native method that the calling thread entered last, and is in if it is in any.
uint32_t jni_counting_method(JNIEnv *env);
// Slower, but also right for code that the JVM itself calls, such as its verifier or an agent.
// The report knows it by its name.
uint32_t straddle_jni_ask_method(JNIEnv *env);

static inline _Atomic int64_t *jni_counting_row(uint32_t stripe, uint32_t method) {
    return (_Atomic int64_t *)(jni_counter_rows +
                               ((size_t)stripe * JNI_METHOD_LIMIT + method) * JNI_ROW_SIZE);
}

static inline void jni_counting_add(uint32_t method, enum jni_tally tally, int64_t amount) {
    atomic_fetch_add_explicit(&jni_counting_row(jni_stripe(), method)[tally], amount,
                              memory_order_relaxed);
}

// Puts the counting functions into the JVM's table. From jni_functions.c.
bool jni_functions_wrap(jvmtiEnv *jvmti);
