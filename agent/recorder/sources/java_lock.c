// The source of waits for Java locks: contended monitors, and parks for java.util.concurrent locks.
#include <inttypes.h>

#include "agent/hotspot/event_env.h"
#include "agent/hotspot/java_calls.h"
#include "agent/hotspot/parks.h"
#include "agent/recorder/sources/java_waits.h"
#include "native/base/clock.h"
#include "native/base/gate.h"
#include "native/base/own_thread.h"
#include "native/base/pages.h"

// Up to this interval most waits are sampled, so the stack is walked before the wait. A walk after
// it would hold up those who wait for the same monitor.
#define EAGER_INTERVAL_NS (100 * NS_PER_US)

struct lock_source {
    const struct source_setup *setup;
    struct error *error; // while it starts
    bool has_started;
    bool has_virtual_threads;
    uint32_t opening; // of the gate
    atomic_bool lacks_parks;
    struct error why_no_parks;
    struct java_waits waits;
};

// JVMTI callbacks take no argument of ours.
static struct gate gate;
static jvmtiEnv *own_jvmti;
static jclass _Atomic virtual_thread_class;
static pthread_mutex_t binding_lock = PTHREAD_MUTEX_INITIALIZER; // a stop may race the JVM's start

// A wait is found again through JVMTI's storage for the thread, which a virtual thread has its own
// of. What is there may be from an earlier recording.
static struct java_wait *find_wait(struct lock_source *source) {
    void *stored = NULL;
    (*own_jvmti)->GetThreadLocalStorage(own_jvmti, NULL, &stored);
    return (uintptr_t)stored >> 32 == source->opening
               ? &source->waits.slots[(uint32_t)(uintptr_t)stored]
               : NULL;
}

// The storage is set by the thread's handle. Given NULL, JDK 21 waits for all virtual threads that
// are leaving their carriers, and one of them may be waiting for the monitor that we hold.
static void begin_wait(struct lock_source *source, JNIEnv *env, jthread thread, jobject lock,
                       bool is_park, bool walks_now) {
    struct java_wait *wait = find_wait(source);
    if (!wait && !(wait = java_waits_take_slot(&source->waits, env)))
        return;
    uint64_t stored = idmap_pair(source->opening, (uint32_t)(wait - source->waits.slots));
    (*own_jvmti)->SetThreadLocalStorage(own_jvmti, thread, (void *)stored);
    wait->is_park = is_park;
    java_waits_begin(&source->waits, wait, env, lock, walks_now);
}

static void end_wait(JNIEnv *env, jthread thread, jobject lock, bool is_park) {
    SCOPED_GATE(struct lock_source, source, &gate);
    struct java_wait *wait = source ? find_wait(source) : NULL;
    if (!wait || wait->is_park != is_park)
        return;
    java_waits_end(&source->waits, wait, env, lock);
    (*own_jvmti)->SetThreadLocalStorage(own_jvmti, thread, NULL);
    wait->is_taken = false;
}

// From JDK 24 a virtual thread gives up its carrier here, and comes back with its frames frozen.
static void JNICALL on_monitor_wait(jvmtiEnv *jvmti, JNIEnv *env, jthread thread, jobject lock) {
    SCOPED_GATE(struct lock_source, source, &gate);
    if (!source || own_thread_is_current)
        return;
    jclass virtual = virtual_thread_class;
    begin_wait(source, env, thread, lock, false,
               source->waits.interval_ns <= EAGER_INTERVAL_NS ||
                   (virtual && (*env)->IsInstanceOf(env, thread, virtual)));
}

static void JNICALL on_monitor_entered(jvmtiEnv *jvmti, JNIEnv *env, jthread thread, jobject lock) {
    end_wait(env, thread, lock, false);
}

// A virtual thread parks by leaving its carrier, unless it is pinned.
static void JNICALL on_unmount(jvmtiEnv *jvmti, JNIEnv *env, jthread thread) {
    SCOPED_GATE(struct lock_source, source, &gate);
    jobject lock = source ? parks_find_lock(jvmti, env, thread) : NULL;
    if (lock && !find_wait(source))
        begin_wait(source, env, thread, lock, true, true);
}

static void JNICALL on_mount(jvmtiEnv *jvmti, JNIEnv *env, jthread thread) {
    end_wait(env, thread, NULL, true);
}

// Returns the source's opening, or 0 if the wait is not to be timed.
static uint32_t begin_park(JNIEnv *env, struct java_wait *wait, jobject lock) {
    SCOPED_GATE(struct lock_source, source, &gate);
    if (source)
        java_waits_begin(&source->waits, wait, env, lock,
                         source->waits.interval_ns <= EAGER_INTERVAL_NS);
    return source ? source->opening : 0;
}

static __attribute__((noinline)) void
park_for_lock(JNIEnv *env, jobject unsafe, jboolean is_absolute, jlong time, jobject lock) {
    struct java_wait wait;
    uint32_t opening = begin_park(env, &wait, lock);
    parks_forward(env, unsafe, is_absolute, time);
    // Thread.stop's exception may be pending.
    if ((*env)->ExceptionCheck(env))
        return;
    SCOPED_GATE(struct lock_source, source, &gate);
    if (source && source->opening == opening)
        java_waits_end(&source->waits, &wait, env, lock);
}

static __attribute__((noinline)) jobject find_own_lock(JNIEnv *env) {
    jthread thread = NULL;
    (*own_jvmti)->GetCurrentThread(own_jvmti, &thread);
    return parks_find_lock(own_jvmti, env, thread);
}

// Both calls are tail calls, so that an idle thread's stack has no frame of ours.
static void JNICALL on_park(JNIEnv *env, jobject unsafe, jboolean is_absolute, jlong time) {
    jobject lock = gate_may_be_open(&gate) && !own_thread_is_current ? find_own_lock(env) : NULL;
    if (lock)
        park_for_lock(env, unsafe, is_absolute, time, lock);
    else
        parks_forward(env, unsafe, is_absolute, time);
}

static void JNICALL on_vm_init(jvmtiEnv *jvmti, JNIEnv *env, jthread thread) {
    SCOPED_LOCK(&binding_lock);
    SCOPED_GATE(struct lock_source, source, &gate);
    if (!source)
        return;
    if (source->has_virtual_threads && !virtual_thread_class) {
        // FindClass would initialise it, which starts threads.
        jstring name = (*env)->NewStringUTF(env, "java.lang.BaseVirtualThread");
        jclass class = java_call_static(
            env, "java/lang/Class", "forName",
            "(Ljava/lang/String;ZLjava/lang/ClassLoader;)Ljava/lang/Class;", name, JNI_FALSE, NULL);
        (*env)->ExceptionClear(env);
        virtual_thread_class = class ? (*env)->NewGlobalRef(env, class) : NULL;
    }
    source->lacks_parks = !parks_bind(env, source->setup->jvm->vm, on_park, &source->why_no_parks);
}

static void set_events(const struct lock_source *source, bool is_enabled) {
    event_env_enable(own_jvmti, JVMTI_EVENT_MONITOR_CONTENDED_ENTERED, is_enabled);
    event_env_enable(own_jvmti, JVMTI_EVENT_MONITOR_CONTENDED_ENTER, is_enabled);
    if (source->has_virtual_threads &&
        event_env_extend(own_jvmti, "com.sun.hotspot.events.VirtualThreadMount",
                         is_enabled ? on_mount : NULL))
        event_env_extend(own_jvmti, "com.sun.hotspot.events.VirtualThreadUnmount",
                         is_enabled ? on_unmount : NULL);
}

static void begin(JNIEnv *env, void *state) {
    static const struct event_env_handler handlers[] = {
        {JVMTI_EVENT_VM_INIT, on_vm_init},
        {JVMTI_EVENT_MONITOR_CONTENDED_ENTER, on_monitor_wait},
        {JVMTI_EVENT_MONITOR_CONTENDED_ENTERED, on_monitor_entered},
        {0}};
    struct lock_source *source = state;
    const struct jvm_info *jvm = source->setup->jvm;
    if (!event_env_open(&own_jvmti, jvm->java_vm, handlers, source->error))
        return;
    if (!event_env_allow(own_jvmti, CAN_WATCH_MONITORS, true)) {
        error_set(source->error, "the JVM refused to tell of contended monitors");
        return;
    }
    source->has_virtual_threads =
        jvm->java_version >= 21 && event_env_allow(own_jvmti, CAN_WATCH_VIRTUAL_THREADS, true);
    source->waits.jvmti = own_jvmti;
    source->opening = gate_opening(&gate) + 1;
    gate_open(&gate, source);
    if (env)
        on_vm_init(own_jvmti, env, NULL);
    else
        event_env_enable(own_jvmti, JVMTI_EVENT_VM_INIT, true);
    set_events(source, true);
    source->has_started = true;
}

static bool is_wanted(const struct event_options *options) {
    return event_options_find(options, EVENT_LOCK);
}

static void tend(void *state, bool thorough) {
    struct lock_source *source = state;
    if (atomic_exchange(&source->lacks_parks, false))
        source_note(source->setup, LOG_WARN,
                    "'lock' has monitors alone, and no java.util.concurrent locks: %s",
                    source->why_no_parks.message);
}

static void *start(const struct source_setup *setup, struct error *error) {
    const struct event_request *request = event_options_find(setup->options, EVENT_LOCK);
    if (!java_events_check(setup, "lock", 8, error))
        return NULL;
    struct lock_source *source = pages_reserve(sizeof *source);
    if (!source) {
        error_set(error, "out of memory for the lock sampler");
        return NULL;
    }
    source->setup = setup;
    source->error = error;
    source->waits.collector = setup->collector;
    source->waits.event = source_add_event(setup, request, "lock", UNIT_NANOSECONDS, NULL);
    source->waits.interval_ns = request->interval;
    error_set(error, "the JVM has ended, or would not take the calling thread");
    jvm_run(begin, source);
    if (source->has_started)
        return source;
    pages_release(source, sizeof *source);
    return NULL;
}

static void end(JNIEnv *env, void *state) {
    SCOPED_LOCK(&binding_lock);
    set_events(state, false);
    if (env)
        parks_unbind(env);
}

static bool stop(void *state) {
    struct lock_source *source = state;
    java_events_run(end, source);
    bool is_clean = gate_close(&gate);
    tend(source, true);
    if (source->waits.missed_count > 0)
        source_note(source->setup, LOG_WARN,
                    "'lock' leaves out %" PRIu64 " waits, because about %d threads waited at once",
                    source->waits.missed_count, JAVA_WAITS_CAPACITY);
    if (is_clean)
        pages_release(source, sizeof *source);
    return is_clean;
}

SOURCE(java_lock, is_wanted, start, tend, stop)
