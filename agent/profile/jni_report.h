// What the JNI boundary costs, for each native method: from the stacks of a CPU profile, and from
// the counters of the `jni` option.
#pragma once

#include "agent/profile/profile.h"

#define JNI_COUNTER_GROUP "jni"
// The agent's functions that do the counting have names that start so.
#define JNI_COUNTING_PREFIX "straddle_jni_"

enum {
    JNI_LONG_CRITICAL_MS = 10
};

enum jni_measure {
    // From samples. The viewer takes the first four as the parts of a method's time.
    JNI_IN_NATIVE,
    JNI_IN_TRANSITION,
    JNI_IN_FUNCTIONS,
    JNI_IN_UPCALLS,
    JNI_IN_COUNTING,
    // From counters.
    JNI_CALLS,
    JNI_UPCALLS,
    JNI_LOOKUPS,
    JNI_COPIES,
    JNI_COPIED_BYTES,
    JNI_CRITICALS,
    JNI_CRITICAL_NS,
    JNI_LONG_CRITICALS,
    JNI_GLOBAL_REFS,
    JNI_GLOBAL_REFS_KEPT, // it falls when they are freed
    JNI_MEASURE_COUNT
};

extern const struct jni_measure_row {
    const char *name; // of its counter, and in JSON
    const char *title;
    enum profile_unit unit; // for those from samples, see jni_report_unit
} jni_measures[JNI_MEASURE_COUNT];

struct jni_method {
    uint32_t name;
    int64_t values[JNI_MEASURE_COUNT];
    int64_t samples;     // behind the first three values
    uint32_t last_total; // the one that was last counted for it
    bool is_jdks;
    bool is_jni; // and not one of the JVM's own, such as System.arraycopy
};

struct jni_finding {
    const char *kind; // one word
    uint32_t method;  // its name
    uint32_t text;    // a sentence or two that start with that
};

struct jni_report {
    uint32_t event; // whose samples it uses; 0 for none
    enum profile_unit unit;
    int64_t total; // their weight
    bool has_counts;
    struct string_pool texts;
    VEC(struct jni_method) methods; // by their own time
    VEC(struct jni_finding) findings;
};

#define AUTO_JNI_REPORT CLEANUP(jni_report_deinit)

// `chosen` says which totals to take, by id; NULL takes all. Returns false when memory runs out.
bool jni_report_init(struct jni_report *report, const struct profile *profile, const bool *chosen);
void jni_report_deinit(struct jni_report *report);

// For jni_report_init.
bool jni_findings_add(struct jni_report *report, const struct jni_method *method);
// Appends a value to three digits, such as `4.1 million`, `38 ns` or `1.5 GiB`.
void jni_add_amount(struct buffer *out, int64_t value, enum profile_unit unit);

static inline const char *jni_report_text(const struct jni_report *report, uint32_t id) {
    return string_pool_get(&report->texts, id);
}

static inline enum profile_unit jni_report_unit(const struct jni_report *report,
                                                enum jni_measure measure) {
    return measure < JNI_CALLS ? report->unit : jni_measures[measure].unit;
}

// Without its calls back into Java.
static inline int64_t jni_method_own_time(const struct jni_method *method) {
    return add_saturating(
        add_saturating(method->values[JNI_IN_NATIVE], method->values[JNI_IN_TRANSITION]),
        method->values[JNI_IN_FUNCTIONS]);
}

static inline int64_t jni_method_time(const struct jni_method *method) {
    return add_saturating(jni_method_own_time(method), method->values[JNI_IN_UPCALLS]);
}
