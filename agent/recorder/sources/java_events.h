// What the sources of Java events share.
#pragma once

#include "agent/recorder/sources/source.h"

// Call this first at each start. Fails, naming `event`, unless the process has a JVM of at least
// this version.
bool java_events_check(const struct source_setup *setup, const char *event, int version,
                       struct error *error);

// jvm_run for a source's stop. It returns false, without the call, also where the JVM itself has
// called `exit`, as for -XX:+ExitOnOutOfMemoryError: nothing can enter it then.
bool java_events_run(void (*function)(JNIEnv *env, void *argument), void *argument);

// The calling thread's stack, from a JVMTI callback or a bound native. It ends in the Java method
// that caused the event, or in the native function that did so through JNI.
uint32_t java_events_walk(struct collector *collector);

// The text of a class's name, for a detail frame; 0 if there is no room.
uint32_t java_events_name(struct collector *collector, jvmtiEnv *jvmti, jclass class);

// A sample of the calling thread, with the text `detail` on top of `stack`.
struct raw_sample java_events_sample(struct collector *collector, uint32_t event, uint32_t stack,
                                     uint32_t detail, int64_t weight);
