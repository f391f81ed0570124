#include "agent/formats/read/jfr_events.h"

#include <inttypes.h>
#include <string.h>

#include "agent/formats/jfr.h"
#include "agent/formats/read/reader.h"

static const struct {
    const char *type;
    enum jfr_role role;
    const char *carrier; // its name in straddle.Event
} roles[] = {
    {"straddle.Recording", ROLE_RECORDING},
    {"jdk.JVMInformation", ROLE_JVM},
    {"jdk.ActiveSetting", ROLE_SETTING},
    {"straddle.Event", ROLE_EVENT},
    {"jdk.NativeLibrary", ROLE_LIBRARY},
    {"straddle.Note", ROLE_NOTE},
    {"straddle.Counter", ROLE_COUNTER},
    {"straddle.NativeMethod", ROLE_METHOD},
    {"straddle.Labels", ROLE_LABELS},
    {"profiler.Free", ROLE_FREE},
    {"jdk.ExecutionSample", ROLE_EXECUTION, "cpu"},
    {"jdk.CPUTimeSample", ROLE_CPU_TIME},
    {"profiler.WallClockSample", ROLE_WALL, "wall"},
    {"jdk.ObjectAllocationInNewTLAB", ROLE_ALLOCATION, "alloc"},
    {"jdk.ObjectAllocationOutsideTLAB", ROLE_ALLOCATION},
    {"jdk.ObjectAllocationSample", ROLE_ALLOCATION_SAMPLE},
    {"profiler.LiveObject", ROLE_LIVE_OBJECT},
    {"jdk.JavaMonitorEnter", ROLE_MONITOR, "lock"},
    {"jdk.ThreadPark", ROLE_PARK, "lock"},
    {"profiler.Malloc", ROLE_MALLOC, "nativemem"},
    {"profiler.NativeLock", ROLE_NATIVE_LOCK, "nativelock"},
    {"jdk.NativeMethodSample", ROLE_IN_NATIVE},
    {"jdk.MethodTrace", ROLE_TRACE},
    {"straddle.Sample", ROLE_SAMPLE},
};

enum jfr_origin jfr_events_origin(const struct jfr_chunk *chunk) {
    if (jfr_types_by_name(&chunk->types, "straddle.Event"))
        return ORIGIN_STRADDLE;
    return jfr_types_by_name(&chunk->types, "profiler.Log") ? ORIGIN_ASYNC_PROFILER : ORIGIN_JDK;
}

static const char *text_of(struct jfr_events *events, const struct jfr_record *event,
                           enum jfr_slot slot, size_t buffer) {
    return jfr_chunk_text(events->names.chunk, event, slot, &events->names.texts[buffer]);
}

static void read_jvm(struct jfr_events *events, const struct jfr_record *event) {
    struct profile *profile = events->names.profile;
    profile->pid = (int32_t)jfr_value(event, SLOT_ID);
    profile->jvm_name = jfr_names_text(&events->names, event, SLOT_NAME);
    profile->jvm_version = jfr_names_text(&events->names, event, SLOT_VERSION);
    // Others add the program's arguments, which can hold secrets.
    const char *command = text_of(events, event, SLOT_SUBJECT, 0);
    profile->command =
        string_pool_add(&profile->strings, command,
                        strcspn(command, events->names.origin == ORIGIN_STRADDLE ? "" : " "));
}

static void declare_event(struct jfr_events *events, const struct jfr_record *record) {
    struct profile *profile = events->names.profile;
    const char *unit = text_of(events, record, SLOT_UNIT, 1);
    struct profile_event event = {.interval = MAX(jfr_value(record, SLOT_INTERVAL), 0)};
    event.unit = strcmp(unit, "nanoseconds") == 0 ? UNIT_NANOSECONDS
                 : strcmp(unit, "bytes") == 0     ? UNIT_BYTES
                                                  : UNIT_EVENTS;
    event.name = jfr_names_text(&events->names, record, SLOT_NAME);
    event.engine = jfr_names_text(&events->names, record, SLOT_ENGINE);
    uint32_t id = profile_add_event(profile, event);
    profile->out_of_memory |=
        id && !idmap_put(&events->declared, (uint64_t)jfr_value(record, SLOT_ID), id);
    const char *carrier = text_of(events, record, SLOT_KIND, 0);
    for (size_t i = 0; i < ARRAY_LEN(roles); i++) {
        if (roles[i].carrier && strcmp(carrier, roles[i].carrier) == 0) {
            events->events[roles[i].role] = id;
            events->intervals[roles[i].role] = event.interval;
        }
    }
}

static void read_counter(struct jfr_events *events, const struct jfr_record *event) {
    int64_t *counter = profile_counter(events->names.profile, text_of(events, event, SLOT_KEY, 0),
                                       text_of(events, event, SLOT_SUBJECT, 1),
                                       text_of(events, event, SLOT_NAME, 2));
    if (counter)
        *counter = jfr_value(event, SLOT_VALUE);
}

static uint32_t declared_event(const struct jfr_events *events, const struct jfr_record *event) {
    return idmap_get(&events->declared, (uint64_t)jfr_value(event, SLOT_EVENT));
}

static void read_labels(struct jfr_events *events, const struct jfr_record *event) {
    uint64_t key =
        idmap_pair(jfr_names_thread(&events->names, event), declared_event(events, event));
    events->names.profile->out_of_memory |=
        !idmap_put(&events->labels, key, jfr_names_labels(&events->names, event) + 1);
}

// The JDK's samples are all of running threads. Others tell CPU time from wall time by the state.
static enum jfr_role refine_execution(struct jfr_events *events, const struct jfr_record *event) {
    if (events->names.origin == ORIGIN_STRADDLE)
        return jfr_value(event, SLOT_STATE) == JFR_STATE_DEFAULT ? ROLE_EXECUTION : ROLE_WALL;
    if (events->names.origin == ORIGIN_JDK)
        return ROLE_EXECUTION;
    const char *state = text_of(events, event, SLOT_STATE, 0);
    return strcmp(state, "STATE_DEFAULT") == 0 ? ROLE_EXECUTION : ROLE_WALL;
}

static void weigh(const struct jfr_events *events, enum jfr_role role,
                  const struct jfr_record *event, struct profile_sample *sample) {
    sample->count = jfr_has(event, SLOT_SAMPLES) ? event->values[SLOT_SAMPLES] : 1;
    sample->address = (uint64_t)jfr_value(event, SLOT_ADDRESS);
    sample->size = jfr_value(event, SLOT_SIZE);
    if (role == ROLE_EXECUTION || role == ROLE_WALL || role == ROLE_IN_NATIVE) {
        if (__builtin_mul_overflow(sample->count, MAX(events->intervals[role], 1), &sample->weight))
            sample->weight = 0;
    } else if (jfr_has(event, SLOT_WEIGHT) &&
               (event->values[SLOT_WEIGHT] || !jfr_has(event, SLOT_SIZE) ||
                events->names.origin == ORIGIN_STRADDLE)) {
        sample->weight = event->values[SLOT_WEIGHT];
    } else {
        sample->weight = jfr_has(event, SLOT_SIZE)
                             ? sample->size
                             : jfr_chunk_ns(events->names.chunk, jfr_value(event, SLOT_DURATION));
    }
}

static void read_sample(struct jfr_events *events, enum jfr_role role,
                        const struct jfr_record *event) {
    struct jfr_names *names = &events->names;
    bool is_own = names->origin == ORIGIN_STRADDLE;
    role = role == ROLE_EXECUTION ? refine_execution(events, event) : role;
    uint64_t ticks = (uint64_t)jfr_value(event, SLOT_TIME) - (uint64_t)names->chunk->start_ticks;
    struct profile_sample sample = {
        .time_ns = add_saturating(events->chunk_ns, jfr_chunk_ns(names->chunk, (int64_t)ticks)),
        .event = role == ROLE_SAMPLE ? declared_event(events, event) : events->events[role]};
    weigh(events, role, event, &sample);
    if (!is_own)
        jfr_foreign_classify(events, role, event, &sample);
    if (sample.event) {
        sample.thread = jfr_names_thread(names, event);
        sample.stack = jfr_names_stack(names, event);
        if (is_own && events->labels.count > 0) {
            uint32_t known = idmap_get(&events->labels, idmap_pair(sample.thread, sample.event));
            sample.labels = known ? known - 1 : 0;
        }
        struct jfr_constant *trace = jfr_chunk_constant(names->chunk, event, SLOT_STACK);
        uint32_t total = profile_add_sample_near(names->profile, sample, trace ? trace->total : 0);
        if (trace)
            trace->total = total;
    }
    if (!is_own && (role == ROLE_MALLOC || role == ROLE_FREE) && events->counts[ROLE_FREE] > 0)
        names->profile->out_of_memory |= !VEC_PUSH(&events->blocks, sample);
}

static bool read_event(struct jfr_events *events, enum jfr_role role,
                       const struct jfr_record *event, struct error *error) {
    switch (role) {
    case ROLE_RECORDING:
        return jfr_value(event, SLOT_VALUE) <= JFR_FORMAT_VERSION ||
               error_set(error, "it has format version %" PRId64 ", from a later Straddle",
                         jfr_value(event, SLOT_VALUE));
    case ROLE_JVM:
        read_jvm(events, event);
        break;
    case ROLE_SETTING:
        if (events->names.origin != ORIGIN_STRADDLE)
            jfr_foreign_setting(events, event);
        break;
    case ROLE_EVENT:
        declare_event(events, event);
        break;
    case ROLE_LIBRARY:
        if (events->names.origin != ORIGIN_JDK) // whose stacks have no native frames
            jfr_names_add_library(&events->names, event);
        break;
    case ROLE_NOTE:
        profile_add_note(events->names.profile, text_of(events, event, SLOT_VALUE, 0));
        break;
    case ROLE_COUNTER:
        read_counter(events, event);
        break;
    case ROLE_METHOD:
        jfr_names_add_method(&events->names, event);
        break;
    case ROLE_LABELS:
        read_labels(events, event);
        break;
    default:
        read_sample(events, role, event);
    }
    return events->names.profile->events.count <= READ_EVENT_LIMIT ||
           error_set(error, "it has more than %d events, the limit", READ_EVENT_LIMIT);
}

static bool read_roles(struct jfr_events *events, enum jfr_role first, enum jfr_role last,
                       struct error *error) {
    const struct jfr_chunk *chunk = events->names.chunk;
    uint64_t left = 0;
    size_t at = chunk->size;
    for (enum jfr_role role = first; role <= last; role++) {
        left += events->counts[role];
        at = events->counts[role] ? MIN(at, events->firsts[role]) : at;
    }
    uint64_t type;
    for (struct cursor body; left > 0 && jfr_chunk_next_event(chunk, &at, &type, &body);) {
        const struct jfr_class *class = jfr_types_by_id(&chunk->types, type);
        if (type <= JFR_CHECKPOINT || !class || class->role < (int)first || class->role > (int)last)
            continue;
        struct jfr_record event;
        jfr_read_record(&body, class, &event);
        if (body.failed)
            profile_add_note(events->names.profile, "damaged events of the file are left out");
        else if (!read_event(events, (enum jfr_role) class->role, &event, error))
            return false;
        if (--left % 1024 == 0 && !read_check_memory(events->names.profile, error))
            return false;
    }
    return true;
}

static void start_chunk(struct jfr_events *events, struct jfr_chunk *chunk) {
    struct profile *profile = events->names.profile;
    jfr_names_start_chunk(&events->names, chunk, jfr_events_origin(chunk));
    if (!events->has_begun)
        profile->start_epoch_ns = chunk->start_epoch_ns;
    events->has_begun = true;
    events->chunk_ns = chunk->start_epoch_ns - profile->start_epoch_ns;
    profile->duration_ns = MAX(profile->duration_ns, events->chunk_ns + chunk->duration_ns);
    idmap_deinit(&events->declared);
    idmap_deinit(&events->labels);
    memset(events->events, 0, sizeof events->events);
    memset(events->counts, 0, sizeof events->counts);
    for (size_t i = 0; i < ARRAY_LEN(roles); i++) {
        struct jfr_class *class = jfr_types_by_name(&chunk->types, roles[i].type);
        enum jfr_role role = roles[i].role;
        if (!class)
            continue;
        class->role = (int)role;
        if (class->event_count > 0 &&
            (!events->counts[role] || class->first_event < events->firsts[role]))
            events->firsts[role] = class->first_event;
        events->counts[role] += class->event_count;
    }
}

bool jfr_events_read(struct jfr_events *events, struct jfr_chunk *chunk, struct error *error) {
    start_chunk(events, chunk);
    for (enum jfr_role role = ROLE_RECORDING; role <= ROLE_METHOD; role++)
        if (!read_roles(events, role, role, error))
            return false;
    if (events->names.origin != ORIGIN_STRADDLE)
        jfr_foreign_declare(events);
    if (!read_roles(events, ROLE_LABELS, ROLE_SAMPLE, error))
        return false;
    jfr_foreign_settle_blocks(events, false);
    return !events->names.is_too_deep ||
           error_set(error, "it has a stack of more than %d frames, the limit", READ_DEPTH_LIMIT);
}

void jfr_events_finish(struct jfr_events *events) {
    jfr_foreign_settle_blocks(events, true);
    jfr_names_deinit(&events->names);
    idmap_deinit(&events->declared);
    idmap_deinit(&events->labels);
    VEC_DEINIT(&events->blocks);
}
