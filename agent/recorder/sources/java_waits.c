#include "agent/recorder/sources/java_waits.h"

#include "native/base/clock.h"
#include "native/base/hash.h"
#include "native/base/own_thread.h"

// A thread's first try is always the same slot, so that few pages are touched.
struct java_wait *java_waits_take_slot(struct java_waits *waits, JNIEnv *env) {
    uint64_t hash = hash_word((uintptr_t)env);
    for (int tries = 0; tries < 32; tries++) {
        struct java_wait *wait = &waits->slots[hash % JAVA_WAITS_CAPACITY];
        if (!atomic_exchange(&wait->is_taken, true))
            return wait;
        hash = hash_add(hash, (uint64_t)clock_ns(CLOCK_MONOTONIC));
    }
    waits->missed_count++;
    return NULL;
}

static void describe(struct java_waits *waits, struct java_wait *wait, JNIEnv *env, jobject lock) {
    SCOPED_OWN_THREAD;
    wait->stack = java_events_walk(waits->collector);
    wait->name =
        java_events_name(waits->collector, waits->jvmti, (*env)->GetObjectClass(env, lock));
    // HotSpot's local reference points to the object's address. An identity hash would last across
    // collections, but asking for one changes those that the application gets.
    wait->address = waits->collector->walk.vm->is_recognised ? *(volatile uintptr_t *)lock : 0;
}

void java_waits_begin(struct java_waits *waits, struct java_wait *wait, JNIEnv *env, jobject lock,
                      bool walks_now) {
    wait->start_ns = clock_ns(CLOCK_MONOTONIC);
    wait->stack = 0;
    if (walks_now)
        describe(waits, wait, env, lock);
}

void java_waits_end(struct java_waits *waits, struct java_wait *wait, JNIEnv *env, jobject lock) {
    int64_t now_ns = clock_ns(CLOCK_MONOTONIC);
    int64_t waited_ns = now_ns - wait->start_ns;
    // A shorter wait stands for a whole interval, by its share of one. So short waits add up.
    if (waited_ns < waits->interval_ns &&
        hash_add((uintptr_t)env, (uint64_t)now_ns) % (uint64_t)waits->interval_ns >=
            (uint64_t)waited_ns)
        return;
    if (!wait->stack)
        describe(waits, wait, env, lock);
    struct raw_sample sample = java_events_sample(waits->collector, waits->event, wait->stack,
                                                  wait->name, MAX(waited_ns, waits->interval_ns));
    sample.time_ns = wait->start_ns;
    sample.address = wait->address;
    collector_queue(waits->collector, sample);
}
