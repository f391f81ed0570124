// Follows Unsafe.park, on which java.util.concurrent waits, by binding its native to a function of
// ours. For attached threads of a started JVM; the first two for one at a time.
#pragma once

#include <jvmti.h>

#include "agent/hotspot/hotspot.h"

typedef void JNICALL park_function(JNIEnv *env, jobject unsafe, jboolean is_absolute, jlong time);

// What `hook` must forward to. The first parks_bind sets it for good.
extern park_function *_Atomic parks_forward;

// Always pass the same `hook`.
bool parks_bind(JNIEnv *env, const struct hotspot *vm, park_function *hook, struct error *error);
// Puts the old function back, unless another agent's is on top of ours.
void parks_unbind(JNIEnv *env);

// The lock or semaphore that `thread` is about to park for. NULL for a condition, a latch, an idle
// pool and the like, and until parks_bind has been tried.
jobject parks_find_lock(jvmtiEnv *jvmti, JNIEnv *env, jthread thread);
