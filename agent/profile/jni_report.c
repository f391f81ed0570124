#include "agent/profile/jni_report.h"

#include <string.h>

#include "agent/profile/label.h"

enum {
    ACC_NATIVE = 0x100
};

const struct jni_measure_row jni_measures[JNI_MEASURE_COUNT] = {
    [JNI_IN_NATIVE] = {"in_native", "Native code"},
    [JNI_IN_TRANSITION] = {"in_transition", "Transition"},
    [JNI_IN_FUNCTIONS] = {"in_jni_functions", "JNI functions"},
    [JNI_IN_UPCALLS] = {"in_upcalls", "Back in Java"},
    [JNI_IN_COUNTING] = {"in_counting", "Counting"},
    [JNI_CALLS] = {"calls", "Calls", UNIT_EVENTS},
    [JNI_UPCALLS] = {"upcalls", "Upcalls", UNIT_EVENTS},
    [JNI_LOOKUPS] = {"lookups", "Lookups", UNIT_EVENTS},
    [JNI_COPIES] = {"copies", "Copies", UNIT_EVENTS},
    [JNI_COPIED_BYTES] = {"copied_bytes", "Copied", UNIT_BYTES},
    [JNI_CRITICALS] = {"criticals", "Criticals", UNIT_EVENTS},
    [JNI_CRITICAL_NS] = {"critical_ns", "In critical", UNIT_NANOSECONDS},
    [JNI_LONG_CRITICALS] = {"long_criticals", "Long criticals", UNIT_EVENTS},
    [JNI_GLOBAL_REFS] = {"global_refs", "Global refs", UNIT_EVENTS},
    [JNI_GLOBAL_REFS_KEPT] = {"global_refs_kept", "Never freed", UNIT_EVENTS},
};

// What a frame means at the boundary.
enum role {
    ROLE_NONE, // the kernel and details
    ROLE_JAVA,
    ROLE_NATIVE,
    ROLE_GAP,
    ROLE_COUNTING,
    ROLE_ASKING, // counting, also while it is in the JVM
    ROLE_JVM,
    ROLE_JNI_FUNCTION, // one that has its name
    ROLE_JVM_SERVICE   // `JVM_*`, which the JDK's own native code calls
};

struct builder {
    struct jni_report *report;
    const struct profile *profile;
    uint8_t *roles;       // by frame
    uint32_t *methods;    // by function: a place in the report plus one, or 0
    struct idmap by_name; // the same
    bool failed;
};

static bool starts_with(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

// Collapsed stacks do not tell the JVM's code from other native code, so names count too.
static enum role role_of(const struct profile *profile, const struct profile_frame *frame) {
    const char *name = profile_frame_name(profile, frame);
    uint32_t module = profile_function(profile, frame->function)->module;
    if (frame_kind_is_java(frame->kind))
        return ROLE_JAVA;
    if (frame->kind == FRAME_KERNEL || frame->kind == FRAME_DETAIL)
        return ROLE_NONE;
    if (frame->kind == FRAME_MARKER)
        return ROLE_GAP;
    if (starts_with(name, JNI_COUNTING_PREFIX))
        return strcmp(name, JNI_COUNTING_PREFIX "ask_method") == 0 ? ROLE_ASKING : ROLE_COUNTING;
    if (starts_with(name, "JVM_"))
        return ROLE_JVM_SERVICE;
    bool is_named_so = starts_with(name, "checked_jni_") || starts_with(name, "jni_fast_") ||
                       (starts_with(name, "jni_") && name[4] >= 'A' && name[4] <= 'Z');
    bool is_jvm = frame->kind == FRAME_JVM || frame->kind == FRAME_STUB ||
                  (module && profile_module(profile, module)->is_jvm);
    if (is_named_so && (is_jvm || !module))
        return ROLE_JNI_FUNCTION;
    return is_jvm ? ROLE_JVM : ROLE_NATIVE;
}

static uint32_t method_named(struct builder *builder, const char *text) {
    struct jni_report *report = builder->report;
    uint32_t name = string_pool_add(&report->texts, text, strlen(text));
    uint32_t id = idmap_get(&builder->by_name, name);
    if (id)
        return id;
    bool is_jdks =
        starts_with(text, "java/") || starts_with(text, "jdk/") || starts_with(text, "sun/");
    if (VEC_PUSH(&report->methods,
                 (struct jni_method){name, .is_jdks = is_jdks, .is_jni = !is_jdks}) &&
        idmap_put(&builder->by_name, name, (uint32_t)report->methods.count))
        return (uint32_t)report->methods.count;
    builder->failed = true;
    return 0;
}

static void add_method(struct builder *builder, const struct profile_frame *frame) {
    if (!frame_kind_is_java(frame->kind) || builder->methods[frame->function])
        return;
    AUTO_BUFFER struct buffer name = {0};
    label_add_frame(&name, builder->profile, frame, &(struct label_style){0});
    builder->methods[frame->function] = method_named(builder, buffer_text(&name));
    builder->failed |= name.failed;
}

static void find_methods(struct builder *builder) {
    const struct profile *profile = builder->profile;
    bool has_modifiers = false;
    for (uint32_t id = 1; id <= profile->frames.list.count; id++) {
        const struct profile_frame *frame = profile_frame(profile, id);
        uint16_t modifiers = profile_function(profile, frame->function)->modifiers;
        builder->roles[id] = role_of(profile, frame);
        has_modifiers |= modifiers && frame_kind_is_java(frame->kind);
        if (modifiers & ACC_NATIVE)
            add_method(builder, frame);
    }
    // Without modifiers, a native method is known by the name of the function that it calls.
    for (uint32_t id = 1; !has_modifiers && id <= profile->stacks.list.count; id++) {
        const struct profile_stack *stack = profile_stack(profile, id);
        if (stack->parent && builder->roles[stack->frame] == ROLE_NATIVE &&
            starts_with(profile_frame_name(profile, profile_frame(profile, stack->frame)), "Java_"))
            add_method(builder,
                       profile_frame(profile, profile_stack(profile, stack->parent)->frame));
    }
}

// The frames between a Java frame and the next one or the leaf, met from the leaf.
struct segment {
    bool calls_java;
    bool is_counting;
    enum role first;     // the one nearest to the Java frame
    enum role jvm_entry; // the first of the JVM's
};

static enum jni_measure measure_of(const struct segment *segment, bool lacks_native_frames) {
    if (segment->calls_java)
        return JNI_IN_UPCALLS;
    if (segment->is_counting && segment->jvm_entry == ROLE_NONE)
        return JNI_IN_COUNTING;
    if (segment->first == ROLE_NONE)
        return lacks_native_frames ? JNI_IN_NATIVE : JNI_IN_TRANSITION;
    if (segment->first == ROLE_JVM)
        return JNI_IN_TRANSITION;
    // Native code that ends by jumping to a JNI function leaves no frame before it.
    return segment->jvm_entry == ROLE_JVM || segment->jvm_entry == ROLE_JNI_FUNCTION
               ? JNI_IN_FUNCTIONS
               : JNI_IN_NATIVE;
}

static bool is_java_only(const struct profile *profile, const uint8_t *roles, uint32_t stack) {
    for (; stack; stack = profile_stack(profile, stack)->parent) {
        uint32_t frame = profile_stack(profile, stack)->frame;
        if (roles[frame] == ROLE_GAP &&
            strcmp(profile_frame_name(profile, profile_frame(profile, frame)), "[java only]") == 0)
            return true;
    }
    return false;
}

// A sample counts once for each native method on its stack, by that method's innermost call.
static void add_total(struct builder *builder, uint32_t id, int64_t weight) {
    const struct profile *profile = builder->profile;
    const struct profile_total *total = profile_total(profile, id);
    struct segment segment = {0};
    for (uint32_t stack = total->stack; stack; stack = profile_stack(profile, stack)->parent) {
        uint32_t frame = profile_stack(profile, stack)->frame;
        enum role role = builder->roles[frame];
        if (role != ROLE_JAVA) {
            segment.is_counting |= role == ROLE_COUNTING || role == ROLE_ASKING;
            if (role == ROLE_ASKING)
                segment.jvm_entry = ROLE_NONE;
            segment.first = role == ROLE_NONE ? segment.first : role;
            segment.jvm_entry = role >= ROLE_JVM ? role : segment.jvm_entry;
            continue;
        }
        uint32_t place = builder->methods[profile_frame(profile, frame)->function];
        struct jni_method *method = place ? &builder->report->methods.items[place - 1] : NULL;
        if (method && method->last_total != id) {
            enum jni_measure measure =
                measure_of(&segment, !segment.calls_java &&
                                         is_java_only(profile, builder->roles, total->stack));
            method->last_total = id;
            method->values[measure] = add_saturating(method->values[measure], weight);
            method->samples =
                add_saturating(method->samples, measure < JNI_IN_UPCALLS ? total->count : 0);
            method->is_jni |= segment.first == ROLE_NATIVE;
        }
        segment = (struct segment){.calls_java = true};
    }
}

static uint32_t choose_event(const struct profile *profile) {
    uint32_t event = profile_find_event(profile, "cpu");
    if (!event)
        event = profile_find_event(profile, "wall");
    if (!event && profile->events.count > 0 && profile_event(profile, 1)->unit == UNIT_EVENTS)
        event = 1; // as from collapsed stacks, or by a counter of cycles
    return event;
}

static void add_samples(struct builder *builder, const bool *chosen) {
    const struct profile *profile = builder->profile;
    struct jni_report *report = builder->report;
    report->event = choose_event(profile);
    report->unit = report->event ? profile_event(profile, report->event)->unit : UNIT_NANOSECONDS;
    for (uint32_t id = 1; id <= profile->totals.list.count; id++) {
        const struct profile_total *total = profile_total(profile, id);
        if (total->event != report->event || total->count <= 0 || (chosen && !chosen[id]))
            continue;
        int64_t weight = MAX(total->weight, 0);
        report->total = add_saturating(report->total, weight);
        if (report->methods.count > 0)
            add_total(builder, id, weight);
    }
    // In a mean, all else is per run already.
    int64_t runs = report->unit == UNIT_EVENTS ? profile_runs(profile) : 1;
    report->total /= runs;
    VEC_EACH (method, &report->methods)
        for (enum jni_measure measure = 0; measure < JNI_CALLS; measure++)
            method->values[measure] /= runs;
}

static void add_counters(struct builder *builder) {
    const struct profile *profile = builder->profile;
    VEC_EACH (counter, &profile->counters.list) {
        if (strcmp(profile_text(profile, counter->group), JNI_COUNTER_GROUP) != 0)
            continue;
        builder->report->has_counts = true;
        uint32_t place = method_named(builder, profile_text(profile, counter->subject));
        for (enum jni_measure measure = JNI_CALLS; place && measure < JNI_MEASURE_COUNT;
             measure++) {
            if (strcmp(profile_text(profile, counter->name), jni_measures[measure].name) != 0)
                continue;
            builder->report->methods.items[place - 1].values[measure] = MAX(counter->value, 0);
            builder->report->methods.items[place - 1].is_jni = true;
        }
    }
}

static int compare_methods(const void *left, const void *right) {
    const struct jni_method *a = left;
    const struct jni_method *b = right;
    if (jni_method_own_time(a) != jni_method_own_time(b))
        return jni_method_own_time(a) < jni_method_own_time(b) ? 1 : -1;
    if (jni_method_time(a) != jni_method_time(b))
        return jni_method_time(a) < jni_method_time(b) ? 1 : -1;
    if (a->values[JNI_CALLS] != b->values[JNI_CALLS])
        return a->values[JNI_CALLS] < b->values[JNI_CALLS] ? 1 : -1;
    return (a->name > b->name) - (a->name < b->name);
}

static void sort_methods(struct jni_report *report) {
    static const int64_t nothing[JNI_MEASURE_COUNT];
    size_t kept = 0;
    VEC_EACH (method, &report->methods)
        if (method->is_jni && memcmp(method->values, nothing, sizeof nothing) != 0)
            report->methods.items[kept++] = *method;
    report->methods.count = kept;
    if (kept > 0)
        qsort(report->methods.items, kept, sizeof(struct jni_method), compare_methods);
}

bool jni_report_init(struct jni_report *report, const struct profile *profile, const bool *chosen) {
    *report = (struct jni_report){0};
    AUTO_FREE uint8_t *roles = calloc(profile->frames.list.count + 1, sizeof *roles);
    AUTO_FREE uint32_t *methods = calloc(profile->functions.list.count + 1, sizeof *methods);
    if (!roles || !methods)
        return false;
    struct builder builder = {report, profile, roles, methods};
    find_methods(&builder);
    add_samples(&builder, chosen);
    add_counters(&builder);
    idmap_deinit(&builder.by_name);
    sort_methods(report);
    VEC_EACH (method, &report->methods)
        builder.failed |= !jni_findings_add(report, method);
    return !builder.failed && !report->texts.bytes.failed;
}

void jni_report_deinit(struct jni_report *report) {
    string_pool_deinit(&report->texts);
    VEC_DEINIT(&report->methods);
    VEC_DEINIT(&report->findings);
}
