// Connects the agent to the JVM through JVMTI. There is one JVM in a process, so this happens once.
#pragma once

#include "agent/hotspot/hotspot.h"
#include "native/base/guard.h"

// Called on the JVM's threads.
struct jvm_listener {
    void (*thread_named)(pid_t tid, const char *name, int64_t java_id);
    void (*dying)(void);
};

struct jvm_info {
    struct hotspot *vm;
    char name[128];
    char version[128];
    char command[256];         // the main class or jar, and the start of its arguments
    struct error unrecognised; // why, unless `vm->is_recognised`
    enum guard_policy guard_policy;
};

// Call from Agent_OnLoad. `wants_asgct` has jmethodIDs made, which a JVM that is not recognised
// gets in any case.
bool jvm_connect(JavaVM *java_vm, struct jvm_listener listener, bool wants_asgct,
                 struct jvm_info *info, struct error *error);

// Ends the events that only a running recording needs. Any thread may call.
void jvm_rest(void);
