// The source of Java allocations, by the JVM's own sampler, and of those that are still live.
#include <inttypes.h>

#include "agent/hotspot/event_env.h"
#include "agent/hotspot/heap_sampler.h"
#include "agent/recorder/sources/java_events.h"
#include "native/base/gate.h"
#include "native/base/own_thread.h"

enum {
    JVM_DEFAULT_INTERVAL = 512 << 10,
    FOLLOWED_LIMIT = 1 << 18, // each is a weak reference, which every collection visits
};

// A sampled object. Its reference is also its sample's address.
struct followed {
    jweak reference;
    int64_t weight;
    uint64_t collections; // before it
    struct followed *next;
};

struct alloc_source {
    const struct source_setup *setup;
    bool follows;
    uint32_t event;
    struct error *error; // while it starts
    struct heap_sampler sampler;
    bool has_started;
    bool has_finished;
    bool is_clean;

    struct followed *_Atomic fresh; // allocating threads push, and a sweep takes them all
    struct followed *older;
    struct followed *_Atomic dead; // released; the next allocating thread deletes the references
    _Atomic size_t followed_count;
    _Atomic int64_t unfollowed_bytes;
    uint64_t swept_collections;
};

// JVMTI callbacks take no argument of ours.
static struct gate gate;
static jvmtiEnv *own_jvmti;
static _Atomic uint64_t collections;

static struct followed *follow(struct alloc_source *source, JNIEnv *env, jobject object,
                               int64_t weight) {
    struct followed *followed =
        source->followed_count < FOLLOWED_LIMIT ? malloc(sizeof *followed) : NULL;
    jweak reference = followed ? (*env)->NewWeakGlobalRef(env, object) : NULL;
    if (!reference) {
        if (followed) // any other exception is the application's
            (*env)->ExceptionClear(env);
        free(followed);
        source->unfollowed_bytes += weight;
        return NULL;
    }
    *followed = (struct followed){reference, weight, collections};
    source->followed_count++;
    return followed;
}

// Without `env` the references stay.
static void forget(struct alloc_source *source, JNIEnv *env, struct followed *list) {
    for (struct followed *next; list; list = next) {
        next = list->next;
        if (env)
            (*env)->DeleteWeakGlobalRef(env, list->reference);
        free(list);
        source->followed_count--;
    }
}

static void push(struct followed *_Atomic *list, struct followed *followed) {
    followed->next = *list;
    while (!atomic_compare_exchange_weak(list, &followed->next, followed))
        continue;
}

static void JNICALL on_allocation(jvmtiEnv *jvmti, JNIEnv *env, jthread thread, jobject object,
                                  jclass class, jlong size) {
    if (own_thread_is_current)
        return;
    SCOPED_GATE(struct alloc_source, source, &gate);
    if (!source)
        return;
    SCOPED_OWN_THREAD;
    if (source->dead)
        forget(source, env, atomic_exchange(&source->dead, NULL));
    struct collector *collector = source->setup->collector;
    struct raw_sample sample =
        java_events_sample(collector, source->event, java_events_walk(collector),
                           java_events_name(collector, jvmti, class),
                           heap_sampler_weigh(&source->sampler, object, size));
    struct followed *followed = source->follows ? follow(source, env, object, sample.weight) : NULL;
    sample.size = size;
    sample.address = followed ? (uintptr_t)followed->reference : 0;
    bool is_queued = collector_queue(collector, sample);
    if (followed) // only now, so that its release comes after it
        push(is_queued ? &source->fresh : &source->dead, followed);
}

static void JNICALL on_collection(jvmtiEnv *jvmti) {
    collections++;
}

static bool release(struct alloc_source *source, const struct followed *followed) {
    struct collector *collector = source->setup->collector;
    const struct sample_ring *ring = &collector->store->ring;
    if (ring->pushed - ring->popped > SAMPLE_RING_CAPACITY / 2)
        source_drain(source->setup);
    struct raw_sample sample = collector_sample(collector, 0, source->event, 0, 0, 0);
    sample.address = (uintptr_t)followed->reference;
    return collector_queue(collector, sample);
}

// In HotSpot a weak reference is the tagged address of a slot that the collector clears, to zero
// but for ZGC's colour bits.
static bool is_collected(JNIEnv *env, jweak reference) {
    return env ? (*env)->IsSameObject(env, reference, NULL)
               : *(volatile uintptr_t *)((uintptr_t)reference & ~(uintptr_t)3) <= UINT16_MAX;
}

static void sweep_with(JNIEnv *env, void *state) {
    struct alloc_source *source = state;
    source->swept_collections = collections;
    struct followed *lists[] = {source->older, atomic_exchange(&source->fresh, NULL)};
    source->older = NULL;
    for (size_t i = 0; i < ARRAY_LEN(lists); i++)
        for (struct followed *followed = lists[i], *next; followed; followed = next) {
            next = followed->next;
            if (is_collected(env, followed->reference) && release(source, followed)) {
                push(&source->dead, followed);
            } else {
                followed->next = source->older;
                source->older = followed;
            }
        }
}

// To enter the JVM, the recorder would need room in its heap, and wait for its collections.
static void sweep(struct alloc_source *source) {
    if (source->setup->jvm->vm->is_recognised)
        sweep_with(NULL, source);
    else if (source->followed_count > 0)
        java_events_run(sweep_with, source);
}

static void set_events(const struct alloc_source *source, bool is_enabled) {
    event_env_enable(own_jvmti, EVENT_ENV_SAMPLED_ALLOCATION, is_enabled);
    if (source->follows)
        event_env_enable(own_jvmti, JVMTI_EVENT_GARBAGE_COLLECTION_FINISH, is_enabled);
}

static void begin(JNIEnv *env, void *state) {
    static const struct event_env_handler handlers[] = {
        {EVENT_ENV_SAMPLED_ALLOCATION, on_allocation},
        {JVMTI_EVENT_GARBAGE_COLLECTION_FINISH, on_collection},
        {0}};
    struct alloc_source *source = state;
    if (!event_env_open(&own_jvmti, source->setup->jvm->java_vm, handlers, source->error))
        return;
    if (!event_env_allow(own_jvmti, CAN_WATCH_COLLECTIONS, true) ||
        !event_env_allow(own_jvmti, CAN_SAMPLE_ALLOCATIONS, true) ||
        !event_env_set_sampling_interval(own_jvmti, (jint)source->sampler.interval)) {
        error_set(source->error, "the JVM refused to sample allocations; it lets only one agent do "
                                 "so, and another profiler may be loaded");
        return;
    }
    gate_open(&gate, source);
    set_events(source, true);
    source->has_started = true;
}

static bool is_wanted(const struct event_options *options) {
    return event_options_find(options, EVENT_ALLOC);
}

static void *start(const struct source_setup *setup, struct error *error) {
    const struct event_request *request = event_options_find(setup->options, EVENT_ALLOC);
    if (!java_events_check(setup, "alloc", 11, error))
        return NULL;
    if (request->interval > INT32_MAX) {
        error_set(error, "the JVM cannot sample allocations 2g or more apart; lower alloc=");
        return NULL;
    }
    struct alloc_source *source = malloc(sizeof *source);
    if (!source) {
        error_set(error, "out of memory for the allocation sampler");
        return NULL;
    }
    bool follows = setup->options->live;
    *source = (struct alloc_source){setup, follows,
                                    source_add_memory_event(setup, request, follows, false), error};
    heap_sampler_init(&source->sampler, setup->jvm->vm, setup->jvm->java_version,
                      request->interval);
    error_set(error, "the JVM has ended, or would not take the calling thread");
    jvm_run(begin, source);
    if (source->has_started)
        return source;
    free(source);
    return NULL;
}

static void tend(void *state, bool thorough) {
    struct alloc_source *source = state;
    if (source->followed_count > 0 && source->swept_collections != collections &&
        (thorough || source->followed_count > FOLLOWED_LIMIT / 2))
        sweep(source);
}

static void note_doubts(const struct alloc_source *source) {
    int64_t all = 0;
    int64_t untried = 0;
    for (const struct followed *followed = source->older; followed; followed = followed->next) {
        all += followed->weight;
        untried += followed->collections == collections ? followed->weight : 0;
    }
    if (untried > all / 10)
        source_note(source->setup, LOG_INFO,
                    "%" PRId64 "%% of alloc:live was allocated since the last collection, and may "
                    "be garbage; `jcmd PID GC.run` before the stop leaves only what survives",
                    100 * untried / all);
    if (source->unfollowed_bytes > 0)
        source_note(source->setup, LOG_WARN,
                    "alloc:live leaves out %" PRId64 " kB of allocations, because it follows at "
                    "most %d objects at a time; raise alloc=",
                    source->unfollowed_bytes >> 10, FOLLOWED_LIMIT);
}

static void finish(struct alloc_source *source, JNIEnv *env) {
    source->has_finished = true;
    source->is_clean = gate_close(&gate);
    sweep(source);
    note_doubts(source);
    forget(source, env, source->older);
    forget(source, env, atomic_exchange(&source->fresh, NULL));
    forget(source, env, atomic_exchange(&source->dead, NULL));
}

static void end(JNIEnv *env, void *state) {
    set_events(state, false);
    // For other agents.
    event_env_set_sampling_interval(own_jvmti, JVM_DEFAULT_INTERVAL);
    event_env_allow(own_jvmti, CAN_SAMPLE_ALLOCATIONS, false);
    finish(state, env);
}

static bool stop(void *state) {
    struct alloc_source *source = state;
    java_events_run(end, source);
    if (!source->has_finished)
        finish(source, NULL);
    if (!source->is_clean)
        return false;
    free(source);
    return true;
}

SOURCE(java_alloc, is_wanted, start, tend, stop)
