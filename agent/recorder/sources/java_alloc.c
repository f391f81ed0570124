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
    bool is_clean;

    struct followed *_Atomic fresh; // allocating threads push, and a sweep takes them all
    struct followed *older;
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
        (*env)->ExceptionClear(env);
        free(followed);
        source->unfollowed_bytes += weight;
        return NULL;
    }
    *followed = (struct followed){reference, weight, collections};
    source->followed_count++;
    return followed;
}

static void forget(struct alloc_source *source, JNIEnv *env, struct followed *followed) {
    if (env)
        (*env)->DeleteWeakGlobalRef(env, followed->reference);
    free(followed);
    source->followed_count--;
}

static void JNICALL on_allocation(jvmtiEnv *jvmti, JNIEnv *env, jthread thread, jobject object,
                                  jclass class, jlong size) {
    if (own_thread_is_current)
        return;
    SCOPED_GATE(struct alloc_source, source, &gate);
    if (!source)
        return;
    SCOPED_OWN_THREAD;
    struct collector *collector = source->setup->collector;
    struct raw_sample sample =
        java_events_sample(collector, source->event, java_events_walk(collector),
                           java_events_name(collector, jvmti, class),
                           heap_sampler_weigh(&source->sampler, object, size));
    struct followed *followed = source->follows ? follow(source, env, object, sample.weight) : NULL;
    sample.size = size;
    sample.address = followed ? (uintptr_t)followed->reference : 0;
    bool is_queued = collector_queue(collector, sample);
    if (followed && !is_queued) {
        forget(source, env, followed);
    } else if (followed) { // only now, so that its release comes after it
        followed->next = source->fresh;
        while (!atomic_compare_exchange_weak(&source->fresh, &followed->next, followed))
            continue;
    }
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

static void sweep(JNIEnv *env, void *state) {
    struct alloc_source *source = state;
    if (!env)
        return;
    source->swept_collections = collections;
    struct followed *lists[] = {source->older, atomic_exchange(&source->fresh, NULL)};
    source->older = NULL;
    for (size_t i = 0; i < ARRAY_LEN(lists); i++)
        for (struct followed *followed = lists[i], *next; followed; followed = next) {
            next = followed->next;
            if ((*env)->IsSameObject(env, followed->reference, NULL) && release(source, followed)) {
                forget(source, env, followed);
            } else {
                followed->next = source->older;
                source->older = followed;
            }
        }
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
        jvm_run(sweep, source);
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

static void forget_all(struct alloc_source *source, JNIEnv *env, struct followed *list) {
    for (struct followed *next; list; list = next) {
        next = list->next;
        forget(source, env, list);
    }
}

static void end(JNIEnv *env, void *state) {
    struct alloc_source *source = state;
    set_events(source, false);
    // For other agents.
    event_env_set_sampling_interval(own_jvmti, JVM_DEFAULT_INTERVAL);
    event_env_allow(own_jvmti, CAN_SAMPLE_ALLOCATIONS, false);
    source->is_clean = gate_close(&gate);
    sweep(env, source);
    note_doubts(source);
    forget_all(source, env, source->older);
    source->older = NULL;
}

static bool stop(void *state) {
    struct alloc_source *source = state;
    if (!jvm_run(end, source) || gate_may_be_open(&gate))
        source->is_clean = gate_close(&gate);
    if (!source->is_clean)
        return false;
    forget_all(source, NULL, source->older);
    forget_all(source, NULL, source->fresh);
    free(source);
    return true;
}

SOURCE(java_alloc, is_wanted, start, tend, stop)
