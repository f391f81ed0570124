#include "agent/formats/jfr_samples.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum {
    MOST_EVENTS_FOR_A_SAMPLE = 100000,
    MOST_REPEATS = 20000000 // in a chunk; collapsed stacks may count nanoseconds
};

static const struct {
    const char *event; // also the carrier's name, and that of its setting
    enum profile_unit unit;
    enum jfr_type type;
} carriers[] = {
    [JFR_CARRIER_SAMPLE] = {"sample", UNIT_EVENTS, JFR_SAMPLE},
    [JFR_CARRIER_CPU] = {"cpu", UNIT_NANOSECONDS, JFR_EXECUTION_SAMPLE},
    [JFR_CARRIER_WALL] = {"wall", UNIT_NANOSECONDS, JFR_EXECUTION_SAMPLE},
    [JFR_CARRIER_ALLOC] = {"alloc", UNIT_BYTES, JFR_ALLOCATION},
    [JFR_CARRIER_LOCK] = {"lock", UNIT_NANOSECONDS, JFR_MONITOR_ENTER},
    [JFR_CARRIER_MALLOC] = {"nativemem", UNIT_BYTES, JFR_MALLOC},
    [JFR_CARRIER_NATIVE_LOCK] = {"nativelock", UNIT_NANOSECONDS, JFR_NATIVE_LOCK},
};

void jfr_samples_deinit(struct jfr_samples *samples) {
    jfr_constants_deinit(&samples->constants);
    VEC_DEINIT(&samples->carriers);
    idmap_deinit(&samples->labels);
}

void jfr_samples_start_chunk(struct jfr_samples *samples, const struct profile *profile) {
    jfr_constants_start_chunk(&samples->constants);
    samples->carriers.count = 0;
    samples->repeats = 0;
    idmap_deinit(&samples->labels);
    // Microseconds keep events small, but durations are in ticks too, and must add up.
    bool has_durations =
        profile_find_event(profile, "lock") || profile_find_event(profile, "nativelock");
    samples->tick_ns = has_durations ? 1 : 1000;
}

static enum jfr_carrier choose_carrier(const struct profile *profile, uint32_t id) {
    const struct profile_event *event = profile_event(profile, id);
    const char *name = profile_text(profile, event->name);
    for (size_t i = JFR_CARRIER_CPU; i < ARRAY_LEN(carriers); i++)
        if (strcmp(name, carriers[i].event) == 0 && event->unit == carriers[i].unit)
            return (enum jfr_carrier)i;
    if (strcmp(name, "offcpu") == 0 && !profile_find_event(profile, "wall"))
        return JFR_CARRIER_WALL;
    // Readers show a perf event, or stacks of unknown origin, where they would show CPU time.
    bool stands_for_cpu =
        id == 1 && event->unit == UNIT_EVENTS && !profile_find_event(profile, "cpu");
    return stands_for_cpu ? JFR_CARRIER_CPU : JFR_CARRIER_SAMPLE;
}

static void add_setting(struct buffer *out, enum jfr_type type, const char *name,
                        const char *value) {
    jfr_add_event(out, JFR_ACTIVE_SETTING,
                  JFR_VALUES({0}, {jfr_type_id(type)}, {.text = name}, {.text = value}));
}

void jfr_samples_declare(struct jfr_samples *samples, struct buffer *out,
                         const struct profile *profile) {
    static const char *const units[] = {"nanoseconds", "bytes", "events"};
    for (uint32_t id = (uint32_t)samples->carriers.count + 1; id <= profile->events.count; id++) {
        const struct profile_event *event = profile_event(profile, id);
        const char *name = profile_text(profile, event->name);
        const char *engine = profile_text(profile, event->engine);
        enum jfr_carrier carrier = choose_carrier(profile, id);
        // An event that comes in the middle of a chunk may find its carrier taken, or ticks too
        // long.
        VEC_EACH (taken, &samples->carriers)
            carrier = *taken == carrier ? JFR_CARRIER_SAMPLE : carrier;
        if ((carrier == JFR_CARRIER_LOCK || carrier == JFR_CARRIER_NATIVE_LOCK) &&
            samples->tick_ns > 1)
            carrier = JFR_CARRIER_SAMPLE;
        out->failed |= !VEC_PUSH(&samples->carriers, carrier);
        jfr_add_event(out, JFR_EVENT,
                      JFR_VALUES({0}, {id}, {.text = name}, {.text = units[event->unit]},
                                 {event->interval}, {.text = engine},
                                 {.text = carriers[carrier].event}));
        if (carrier == JFR_CARRIER_SAMPLE)
            continue;
        char interval[24];
        snprintf(interval, sizeof interval, "%" PRId64, event->interval);
        enum jfr_type type = carriers[carrier].type;
        add_setting(out, type, "enabled", "true");
        if (carrier != JFR_CARRIER_CPU)
            add_setting(out, type, carriers[carrier].event, interval);
        if (carrier == JFR_CARRIER_CPU ||
            (carrier == JFR_CARRIER_WALL && !profile_find_event(profile, "cpu"))) {
            add_setting(out, type, "event", name);
            add_setting(out, type, "interval", interval);
            add_setting(out, type, "engine", engine);
        }
    }
}

static void add_labels(struct jfr_samples *samples, struct buffer *out,
                       const struct profile *profile, const struct profile_sample *sample,
                       uint32_t thread) {
    uint64_t key = idmap_pair(sample->thread, sample->event);
    if (MAX(idmap_get(&samples->labels, key), 1U) == sample->labels + 1)
        return;
    out->failed |= !idmap_put(&samples->labels, key, sample->labels + 1);
    jfr_add_event(out, JFR_LABELS,
                  JFR_VALUES({sample->time_ns / samples->tick_ns}, {thread}, {sample->event},
                             {jfr_constants_labels(&samples->constants, profile, sample->labels)}));
}

// The class that the stack ends in, as a text; 0 if it ends in code.
static uint32_t detail_of(const struct profile *profile, uint32_t stack) {
    const struct profile_frame *leaf = profile_frame(profile, profile_stack(profile, stack)->frame);
    return leaf->kind == FRAME_DETAIL ? profile_function(profile, leaf->function)->name : 0;
}

// A virtual thread parks without Unsafe.park, so the class tells too.
static bool is_parked_for(const struct profile *profile, uint32_t stack) {
    const char *class = profile_text(profile, detail_of(profile, stack));
    uint32_t waiter = profile_stack(profile, profile_stack(profile, stack)->parent)->frame;
    return strcmp(profile_frame_name(profile, profile_frame(profile, waiter)), "park") == 0 ||
           strncmp(class, "java.util.concurrent.locks.", 27) == 0 ||
           strncmp(class, "java.util.concurrent.Semaphore$", 31) == 0;
}

static bool fits(enum jfr_carrier carrier, const struct profile *profile,
                 const struct profile_sample *sample) {
    if (sample->count <= 0 || sample->count > MOST_EVENTS_FOR_A_SAMPLE || sample->weight < 0)
        return false;
    if (carrier == JFR_CARRIER_CPU || carrier == JFR_CARRIER_WALL) // these events have no weight
        return sample->weight % sample->count == 0 &&
               sample->weight / sample->count ==
                   MAX(profile_event(profile, sample->event)->interval, 1);
    if (carrier == JFR_CARRIER_ALLOC || carrier == JFR_CARRIER_LOCK)
        return detail_of(profile, sample->stack) && profile_stack(profile, sample->stack)->parent;
    return carrier != JFR_CARRIER_SAMPLE;
}

static enum jfr_state state_of(const struct profile *profile, const struct profile_sample *sample) {
    const char *state = profile_text(profile, profile_find_label(profile, sample->labels, "state"));
    return strcmp(state, "running") == 0 ? JFR_STATE_RUNNABLE : JFR_STATE_SLEEPING;
}

static void add_standard(struct jfr_samples *samples, struct buffer *out,
                         const struct profile *profile, const struct profile_sample *sample,
                         uint32_t thread) {
    struct jfr_constants *constants = &samples->constants;
    enum jfr_carrier carrier = samples->carriers.items[sample->event - 1];
    bool has_class = carrier == JFR_CARRIER_ALLOC || carrier == JFR_CARRIER_LOCK;
    uint32_t detail = has_class ? detail_of(profile, sample->stack) : 0;
    uint32_t class = has_class ? jfr_constants_class(constants, profile, detail) : 0;
    uint32_t stack = jfr_constants_stack(constants, profile,
                                         has_class ? profile_stack(profile, sample->stack)->parent
                                                   : sample->stack);
    bool is_park = carrier == JFR_CARRIER_LOCK && is_parked_for(profile, sample->stack);
    enum jfr_state state =
        carrier == JFR_CARRIER_WALL ? state_of(profile, sample) : JFR_STATE_DEFAULT;
    int64_t time = sample->time_ns / samples->tick_ns;
    int64_t address = (int64_t)sample->address;
    // These events have no count, so a sample of several is several events.
    for (int64_t i = 0; i < sample->count; i++) {
        int64_t weight = sample->weight / sample->count + (i < sample->weight % sample->count);
        int64_t duration = weight / samples->tick_ns;
        if (carrier == JFR_CARRIER_ALLOC)
            jfr_add_event(out, JFR_ALLOCATION,
                          JFR_VALUES({time}, {thread}, {stack}, {class},
                                     {sample->size ? sample->size : weight}, {weight}));
        else if (carrier == JFR_CARRIER_LOCK && is_park)
            jfr_add_event(out, JFR_THREAD_PARK,
                          JFR_VALUES({time}, {duration}, {thread}, {stack}, {class}, {INT64_MIN},
                                     {INT64_MIN}, {address}));
        else if (carrier == JFR_CARRIER_LOCK)
            jfr_add_event(
                out, JFR_MONITOR_ENTER,
                JFR_VALUES({time}, {duration}, {thread}, {stack}, {class}, {0}, {address}));
        else if (carrier == JFR_CARRIER_MALLOC)
            jfr_add_event(out, JFR_MALLOC,
                          JFR_VALUES({time}, {thread}, {stack}, {address}, {weight}));
        else if (carrier == JFR_CARRIER_NATIVE_LOCK)
            jfr_add_event(out, JFR_NATIVE_LOCK,
                          JFR_VALUES({time}, {duration}, {thread}, {stack}, {address}));
        else
            jfr_add_event(out, JFR_EXECUTION_SAMPLE,
                          JFR_VALUES({time}, {thread}, {stack}, {state}));
    }
}

void jfr_samples_add(struct jfr_samples *samples, struct buffer *out, const struct profile *profile,
                     const struct profile_sample *sample) {
    if (out->failed)
        return;
    uint32_t thread = jfr_constants_thread(&samples->constants, profile, sample->thread);
    add_labels(samples, out, profile, sample, thread);
    enum jfr_carrier carrier = samples->carriers.items[sample->event - 1];
    struct profile_sample standard = *sample;
    if (samples->corrects_weights && sample->weight >= 0 &&
        (carrier == JFR_CARRIER_CPU || carrier == JFR_CARRIER_WALL) &&
        __builtin_mul_overflow(sample->count,
                               MAX(profile_event(profile, sample->event)->interval, 1),
                               &standard.weight))
        standard.weight = -1;
    struct profile_sample rest = *sample;
    if (fits(carrier, profile, &standard) &&
        (sample->count == 1 || samples->repeats < MOST_REPEATS)) {
        samples->repeats += sample->count - 1;
        add_standard(samples, out, profile, &standard, thread);
        rest.count = 0;
        if (!(rest.weight -= standard.weight))
            return;
    }
    int64_t time = sample->time_ns / samples->tick_ns;
    jfr_add_event(out, JFR_SAMPLE,
                  JFR_VALUES({time}, {thread},
                             {jfr_constants_stack(&samples->constants, profile, sample->stack)},
                             {sample->event}, {rest.count}, {rest.weight},
                             {(int64_t)sample->address}));
    // jfr-converter finds leaks by sorting on time, so a block is freed just after it was taken.
    if (sample->count < 0 && sample->address &&
        sample->event == profile_find_event(profile, "nativemem:live"))
        jfr_add_event(
            out, JFR_FREE,
            JFR_VALUES({add_saturating(time, 1)}, {thread}, {0}, {(int64_t)sample->address}));
}
