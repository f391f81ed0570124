// Turns waits for Java locks into samples. Any Java thread may call.
#pragma once

#include "agent/recorder/sources/java_events.h"

enum {
    JAVA_WAITS_CAPACITY = 1 << 17
};

struct java_wait {
    int64_t start_ns;
    uint32_t stack; // 0 until it is walked
    uint32_t name;  // of the lock's class; 0 until it is read
    uint64_t address;
    bool is_park;
    atomic_bool is_taken;
};

// Set the first members, and zero the rest. Large, and mostly untouched.
struct java_waits {
    struct collector *collector;
    jvmtiEnv *jvmti;
    uint32_t event;
    int64_t interval_ns;

    _Atomic uint64_t missed_count; // for want of a slot
    // For waits that begin in one callback and end in another, perhaps on another carrier thread.
    struct java_wait slots[JAVA_WAITS_CAPACITY];
};

// Returns NULL if none is free. Clear `is_taken` to give it back.
struct java_wait *java_waits_take_slot(struct java_waits *waits, JNIEnv *env);

// `walks_now` is for a stack that will not be there at the end, or not be cheap to wait for.
void java_waits_begin(struct java_waits *waits, struct java_wait *wait, JNIEnv *env, jobject lock,
                      bool walks_now);
// `lock` may be NULL after `walks_now`.
void java_waits_end(struct java_waits *waits, struct java_wait *wait, JNIEnv *env, jobject lock);
