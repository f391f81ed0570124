// Says what is worth fixing in a native method. docs/jni.md lists the thresholds.
#include <inttypes.h>

#include "agent/profile/jni_report.h"

enum {
    MANY_CALLS = 100000,
    SHORT_CALL_NS = 1000,
    MANY_LOOKUPS = 10000,
    MANY_BYTES = 64 << 20,
    MANY_REFERENCES = 100,
    ENOUGH_SAMPLES = 20 // to say how a method's time is split
};

// Only integers are printed, because the host's locale decides how printf writes a fraction.
void jni_add_amount(struct buffer *out, int64_t value, enum profile_unit unit) {
    static const char *const names[][5] = {
        [UNIT_NANOSECONDS] = {" ns", " us", " ms", " s"},
        [UNIT_BYTES] = {" bytes", " KiB", " MiB", " GiB", " TiB"},
        [UNIT_EVENTS] = {"", "", " million", " billion"}};
    if (unit == UNIT_EVENTS && value >= 1000 && value < 1000000) {
        buffer_printf(out, "%d,%03d", (int)(value / 1000), (int)(value % 1000));
        return;
    }
    double step = unit == UNIT_BYTES ? 1024 : 1000;
    double size = (double)value;
    size_t scale = 0;
    for (; size >= step && scale + 1 < ARRAY_LEN(names[0]) && names[unit][scale + 1]; scale++)
        size /= step;
    int64_t tenths = size < 100 ? (int64_t)(size * 10 + 0.5) : (int64_t)(size + 0.5) * 10;
    buffer_printf(out, "%" PRId64, tenths / 10);
    if (tenths % 10)
        buffer_printf(out, ".%d", (int)(tenths % 10));
    buffer_add_text(out, names[unit][scale]);
}

static void add_count(struct buffer *out, int64_t count, const char *one, const char *many) {
    jni_add_amount(out, count, UNIT_EVENTS);
    buffer_printf(out, " %s", count == 1 ? one : many);
}

static int percent_of(int64_t part, int64_t whole) {
    return whole > 0 ? (int)(100 * (double)part / (double)whole + 0.5) : 0;
}

// The share of its own time that is in one part; 0 if there are too few samples to tell.
static int share_of(const struct jni_method *method, enum jni_measure part) {
    return method->samples < ENOUGH_SAMPLES
               ? 0
               : percent_of(method->values[part], jni_method_own_time(method));
}

static bool matters(const struct jni_report *report, const struct jni_method *method) {
    return jni_method_own_time(method) >= report->total / 100;
}

// Each appends its finding, and returns false if there is none.

static bool find_chatty(struct buffer *out, const struct jni_report *report,
                        const struct jni_method *method) {
    int64_t calls = method->values[JNI_CALLS];
    int transition = share_of(method, JNI_IN_TRANSITION);
    if (calls == 0) {
        buffer_printf(
            out, "%d%% of its time is transition, so its calls are short. Do more in each call.%s",
            transition, report->has_counts ? "" : " The option jni counts them.");
        return transition >= 25 && matters(report, method);
    }
    bool is_timed = report->event && report->unit == UNIT_NANOSECONDS;
    int64_t each_ns = jni_method_time(method) / calls;
    add_count(out, calls, "call", "calls");
    if (is_timed && each_ns > 0) {
        buffer_add_text(out, method->samples < ENOUGH_SAMPLES ? " of roughly " : " of ");
        jni_add_amount(out, each_ns, UNIT_NANOSECONDS);
        buffer_add_text(out, " each");
    }
    if (transition > 0)
        buffer_printf(out, ", %d%% of it transition", transition);
    buffer_add_text(out, ". Do more in each call.");
    return calls >= MANY_CALLS && (is_timed ? each_ns < SHORT_CALL_NS : transition >= 25);
}

static bool find_copies(struct buffer *out, const struct jni_report *report,
                        const struct jni_method *method) {
    int64_t bytes = method->values[JNI_COPIED_BYTES];
    int64_t copies = MAX(method->values[JNI_COPIES], 1);
    jni_add_amount(out, bytes, UNIT_BYTES);
    buffer_add_text(out, " copied by array and string functions, in ");
    add_count(out, copies, "copy of ", "copies of ");
    jni_add_amount(out, bytes / copies, UNIT_BYTES);
    buffer_add_text(out, ". Share a direct buffer, or copy only the region that it needs.");
    return bytes >= MANY_BYTES;
}

static bool find_critical(struct buffer *out, const struct jni_report *report,
                          const struct jni_method *method) {
    add_count(out, method->values[JNI_LONG_CRITICALS], "critical section", "critical sections");
    buffer_printf(out, " of %d ms or more, and ", JNI_LONG_CRITICAL_MS);
    jni_add_amount(out, method->values[JNI_CRITICAL_NS], UNIT_NANOSECONDS);
    buffer_add_text(out, " inside critical sections in all. They can hold up the garbage "
                         "collector; work in smaller pieces.");
    return method->values[JNI_LONG_CRITICALS] > 0;
}

static bool find_leak(struct buffer *out, const struct jni_report *report,
                      const struct jni_method *method) {
    add_count(out, method->values[JNI_GLOBAL_REFS_KEPT], "global reference", "global references");
    buffer_add_text(out, " never freed, of ");
    jni_add_amount(out, method->values[JNI_GLOBAL_REFS], UNIT_EVENTS);
    buffer_add_text(out, " made. Each needs its DeleteGlobalRef or DeleteWeakGlobalRef.");
    return method->values[JNI_GLOBAL_REFS_KEPT] >= MANY_REFERENCES;
}

static bool find_upcalls(struct buffer *out, const struct jni_report *report,
                         const struct jni_method *method) {
    add_count(out, method->values[JNI_UPCALLS], "call", "calls");
    buffer_add_text(out, " back into Java. Each costs more than a call into native code; hand over "
                         "results in batches.");
    return method->values[JNI_UPCALLS] >= MANY_CALLS;
}

static bool find_lookups(struct buffer *out, const struct jni_report *report,
                         const struct jni_method *method) {
    add_count(out, method->values[JNI_LOOKUPS], "lookup", "lookups");
    buffer_add_text(out,
                    " of classes, methods and fields by name. Look each up once, and keep it.");
    return method->values[JNI_LOOKUPS] >= MANY_LOOKUPS;
}

static bool find_functions(struct buffer *out, const struct jni_report *report,
                           const struct jni_method *method) {
    int share = share_of(method, JNI_IN_FUNCTIONS);
    buffer_printf(out,
                  "%d%% of its time is in JNI functions. Its callees in the flame graph say which.",
                  share);
    return share >= 30 && matters(report, method);
}

bool jni_findings_add(struct jni_report *report, const struct jni_method *method) {
    static const struct {
        const char *kind;
        bool (*find)(struct buffer *, const struct jni_report *, const struct jni_method *);
        bool is_for_callers; // they can fix it, so it is said of the JDK's methods too
        bool is_vague;       // it is said only if nothing else is
    } checks[] = {
        {"chatty", find_chatty, true},
        {"copies", find_copies},
        {"critical", find_critical, true},
        {"leak", find_leak},
        {"upcalls", find_upcalls},
        {"lookups", find_lookups},
        {"functions", find_functions, .is_vague = true},
    };
    size_t before = report->findings.count;
    AUTO_BUFFER struct buffer text = {0};
    for (size_t i = 0; i < ARRAY_LEN(checks); i++) {
        text.size = 0;
        buffer_printf(&text, "%s: ", jni_report_text(report, method->name));
        if ((method->is_jdks && !checks[i].is_for_callers) ||
            (checks[i].is_vague && report->findings.count > before) ||
            !checks[i].find(&text, report, method))
            continue;
        struct jni_finding finding = {checks[i].kind, method->name,
                                      string_pool_add(&report->texts, text.data, text.size)};
        if (!VEC_PUSH(&report->findings, finding))
            return false;
    }
    return !text.failed;
}
