// A jvmtiEnv for one kind of Java event. Events and capabilities go by their numbers in the JVMTI
// specification, so that a build with an old JDK's headers serves new JVMs too.
#pragma once

#include <jvmti.h>

#include "native/base/error.h"

enum event_env_capability {
    CAN_WATCH_MONITORS = 28,
    CAN_WATCH_COLLECTIONS = 31,
    CAN_SAMPLE_ALLOCATIONS = 43, // 11 and later; only one environment may have it
    CAN_WATCH_VIRTUAL_THREADS = 44
};

enum {
    EVENT_ENV_SAMPLED_ALLOCATION = 86
};

struct event_env_handler {
    int event; // 0 ends a list
    void *callback;
};

// Makes `*jvmti` unless it is there. It is never disposed of, since callbacks may be under way.
bool event_env_open(jvmtiEnv **jvmti, JavaVM *java_vm, const struct event_env_handler *handlers,
                    struct error *error);

// Such as 8 or 21, for any environment.
int event_env_java_version(jvmtiEnv *jvmti);

// Adds a capability, or gives it up. Returns false if the JVM refuses.
bool event_env_allow(jvmtiEnv *jvmti, enum event_env_capability capability, bool is_allowed);
void event_env_enable(jvmtiEnv *jvmti, int event, bool is_enabled);

// For one of HotSpot's extension events. NULL disables it. Returns false if there is no such event.
bool event_env_extend(jvmtiEnv *jvmti, const char *name, void *callback);

// Needs CAN_SAMPLE_ALLOCATIONS.
bool event_env_set_sampling_interval(jvmtiEnv *jvmti, jint bytes);
