// Connects the agent to the JVM through JVMTI. There is one JVM in a process, so this happens once.
#pragma once

#include <jvmti.h>

#include "agent/hotspot/hotspot.h"
#include "native/base/guard.h"

// Called on the JVM's threads.
struct jvm_listener {
    // `java_thread` is the JVM's own structure, or 0 if the thread is ending or that is unknown.
    void (*thread_named)(pid_t tid, const char *name, int64_t java_id, uintptr_t java_thread);
    void (*dying)(void);
};

struct jvm_info {
    JavaVM *java_vm;
    struct hotspot *vm;
    int java_version;
    bool was_running; // when we connected
    char name[128];
    char version[128];
    char command[256];         // the main class or jar, and the start of its arguments
    struct error unrecognised; // why, unless `vm->is_recognised`
    enum guard_policy guard_policy;
};

// Call before jvm_connect, if the methods are to go into this table.
void jvm_share_methods(struct record_table *methods);

// Call from Agent_OnLoad, or on any thread once the JVM `is_running`.
bool jvm_connect(JavaVM *java_vm, struct jvm_listener listener, bool is_running,
                 struct jvm_info *info, struct error *error);

// How much a recording needs AsyncGetCallTrace, and so jmethodIDs. With a JVM that is not
// recognised, it is always essential.
enum jvm_asgct {
    JVM_ASGCT_UNUSED,
    JVM_ASGCT_FALLBACK,
    JVM_ASGCT_ESSENTIAL
};

// Begins what a running recording needs, and tells the listener of all threads. Any thread may call
// these.
void jvm_wake(enum jvm_asgct need);
void jvm_rest(void);
// Tells the listener of all threads again, if the calling thread is a Java thread.
void jvm_name_threads(void);

// Calls `function` where JVMTI may be used, with the thread attached meanwhile if need be. `env` is
// NULL before the JVM has started. Returns false, without the call, once the JVM has ended.
bool jvm_run(void (*function)(JNIEnv *env, void *argument), void *argument);

// `watch` is told of each prepared class, those from before a recording too, until it returns
// false. It may hear of a class twice, and on several threads at once. Call before jvm_connect, as
// from a constructor.
void jvm_watch_classes(bool (*watch)(struct hotspot *vm, jvmtiEnv *jvmti, jclass class));

// Whether a JVM is connected that has not yet reached its live phase.
bool jvm_is_starting(void);
