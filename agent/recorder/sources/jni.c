// The source for the option `jni`. It takes no samples, and adds to the profile's counters.
#include "agent/hotspot/jni_counting.h"
#include "agent/profile/jni_report.h"
#include "agent/recorder/sources/source.h"
#include "native/base/clock.h"

struct jni_source {
    const struct source_setup *setup;
    int64_t seen[JNI_METHOD_LIMIT][TALLY_COUNT]; // the tallies when they were last read
};

static const enum jni_measure measures[TALLY_COUNT] = {
    [TALLY_CALLS] = JNI_CALLS,
    [TALLY_UPCALLS] = JNI_UPCALLS,
    [TALLY_LOOKUPS] = JNI_LOOKUPS,
    [TALLY_COPIES] = JNI_COPIES,
    [TALLY_COPIED_BYTES] = JNI_COPIED_BYTES,
    [TALLY_CRITICALS] = JNI_CRITICALS,
    [TALLY_CRITICAL_NS] = JNI_CRITICAL_NS,
    [TALLY_LONG_CRITICALS] = JNI_LONG_CRITICALS,
    [TALLY_GLOBAL_REFS] = JNI_GLOBAL_REFS,
    [TALLY_GLOBAL_REFS_KEPT] = JNI_GLOBAL_REFS_KEPT,
};

static bool is_wanted(const struct event_options *options) {
    return event_options_find(options, EVENT_JNI);
}

static void note_shortfall(const struct source_setup *setup) {
    struct jni_shortfall shortfall = jni_counting_shortfall();
    if (shortfall.began_late)
        source_note(
            setup, LOG_INFO,
            "jni: calls are not counted for native methods that the JVM had bound before the "
            "counting first began; to count them, start the JVM with the option");
    if (shortfall.too_many_methods)
        source_note(setup, LOG_WARN,
                    "jni: only the first %d native methods are counted; what the others do may "
                    "count for the wrong one",
                    JNI_METHOD_LIMIT - 1);
    if (shortfall.too_much_held)
        source_note(
            setup, LOG_WARN,
            "jni: too many global references and array copies are held to follow them all, so "
            "more were never freed or copied back than is shown");
    if (shortfall.table_refused)
        source_note(setup, LOG_WARN,
                    "jni: the JVM refused a new JNI function table, so only calls are counted");
}

static void *start(const struct source_setup *setup, struct error *error) {
    if (!setup->jvm) {
        error_set(error, "jni needs a JVM, and this process has none");
        return NULL;
    }
    struct jni_source *source = calloc(1, sizeof *source);
    if (!source) {
        error_set(error, "out of memory for the JNI counters");
        return NULL;
    }
    source->setup = setup;
    for (uint32_t method = 0; method < jni_counting_methods(); method++)
        jni_counting_read(method, source->seen[method]);
    if (!jni_counting_start(setup->jvm->java_vm, JNI_LONG_CRITICAL_MS * NS_PER_MS, error)) {
        free(source);
        return NULL;
    }
    note_shortfall(setup);
    return source;
}

static void tend(void *state, bool thorough) {
    struct jni_source *source = state;
    if (!thorough)
        return;
    for (uint32_t method = 0; method < jni_counting_methods(); method++) {
        int64_t tallies[TALLY_COUNT];
        const char *name = jni_counting_read(method, tallies);
        for (enum jni_tally tally = 0; name && tally < TALLY_COUNT; tally++) {
            int64_t gain = tallies[tally] - source->seen[method][tally];
            int64_t *value = gain ? profile_counter(source->setup->profile, JNI_COUNTER_GROUP, name,
                                                    jni_measures[measures[tally]].name)
                                  : NULL;
            if (value) {
                *value += gain;
                source->seen[method][tally] = tallies[tally];
            }
        }
    }
    note_shortfall(source->setup);
}

static bool stop(void *state) {
    tend(state, true);
    jni_counting_stop();
    free(state);
    return true;
}

SOURCE(jni, is_wanted, start, tend, stop)
