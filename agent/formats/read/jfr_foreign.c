// What the JFR events of the JDK's recorder and of async-profiler stand for.
#include "agent/formats/read/jfr_events.h"

#include <string.h>

#include "native/base/clock.h"

// The JDK writes `20 ms`, and async-profiler bare nanoseconds. Anything else gives 0.
static int64_t parse_amount(const char *text) {
    static const struct {
        const char *name;
        int64_t ns;
    } units[] = {{"", 1}, {"ns", 1}, {"us", NS_PER_US}, {"ms", NS_PER_MS}, {"s", NS_PER_S}};
    char *unit;
    int64_t value = strtoll(text, &unit, 10);
    unit += strspn(unit, " ");
    for (size_t i = 0; i < ARRAY_LEN(units); i++)
        if (strcmp(unit, units[i].name) == 0 && !__builtin_mul_overflow(value, units[i].ns, &value))
            return MAX(value, 0);
    return 0;
}

void jfr_foreign_setting(struct jfr_events *events, const struct jfr_record *event) {
    static const char *const intervals[ROLE_COUNT] = {
        [ROLE_EXECUTION] = "interval", [ROLE_WALL] = "wall",
        [ROLE_ALLOCATION] = "alloc",   [ROLE_MONITOR] = "lock",
        [ROLE_MALLOC] = "nativemem",   [ROLE_NATIVE_LOCK] = "nativelock"};
    struct jfr_names *names = &events->names;
    const char *name = jfr_chunk_text(names->chunk, event, SLOT_NAME, &names->texts[1]);
    int64_t amount =
        parse_amount(jfr_chunk_text(names->chunk, event, SLOT_VALUE, &names->texts[2]));
    const struct jfr_class *subject =
        jfr_types_by_id(&names->chunk->types, (uint64_t)jfr_value(event, SLOT_ID));
    if (names->origin == ORIGIN_JDK) {
        if (subject && amount && (strcmp(name, "period") == 0 || strcmp(name, "threshold") == 0))
            events->intervals[subject->role] = amount;
        return;
    }
    if (strcmp(name, "event") == 0)
        events->event_name = jfr_names_text(names, event, SLOT_VALUE);
    else if (strcmp(name, "engine") == 0)
        events->engine = jfr_names_text(names, event, SLOT_VALUE);
    for (size_t role = 0; role < ROLE_COUNT; role++)
        if (intervals[role] && strcmp(name, intervals[role]) == 0)
            events->intervals[role] = amount;
}

static uint32_t add_event(struct jfr_events *events, const char *name, enum profile_unit unit,
                          int64_t interval) {
    struct profile *profile = events->names.profile;
    struct profile_event event = {profile_add_text(profile, name), unit, 0, interval};
    event.engine =
        profile_add_text(profile, events->names.origin == ORIGIN_JDK ? "JFR" : "async-profiler");
    return profile_add_event(profile, event);
}

static bool is_cpu_time(const char *name) {
    return !*name || strncmp(name, "cpu", 3) == 0 ? strcmp(name, "cpu-cycles") != 0
                                                  : strcmp(name + 1, "timer") == 0;
}

// Sets the defaults of their manuals where the file gives no interval.
static void declare_time(struct jfr_events *events) {
    struct profile *profile = events->names.profile;
    int64_t *intervals = events->intervals;
    AUTO_FREE char *name = strdup(profile_text(profile, events->event_name));
    if (!name)
        return;
    bool is_wall = strcmp(name, "wall") == 0;
    bool is_jdk = events->names.origin == ORIGIN_JDK;
    if (!intervals[ROLE_WALL])
        intervals[ROLE_WALL] =
            is_wall && intervals[ROLE_EXECUTION] ? intervals[ROLE_EXECUTION] : 50 * NS_PER_MS;
    if (!intervals[ROLE_IN_NATIVE])
        intervals[ROLE_IN_NATIVE] = 20 * NS_PER_MS;
    if (is_wall || (events->counts[ROLE_EXECUTION] == 0 && !*name))
        return;
    if (!intervals[ROLE_EXECUTION] && is_cpu_time(name))
        intervals[ROLE_EXECUTION] = (is_jdk ? 20 : 10) * NS_PER_MS;
    events->events[ROLE_EXECUTION] =
        add_event(events, is_cpu_time(name) ? "cpu" : name,
                  is_cpu_time(name) ? UNIT_NANOSECONDS : UNIT_EVENTS, intervals[ROLE_EXECUTION]);
    if (events->engine && events->events[ROLE_EXECUTION])
        profile_event(profile, events->events[ROLE_EXECUTION])->engine = events->engine;
}

void jfr_foreign_declare(struct jfr_events *events) {
    static const struct {
        const char *name;
        enum profile_unit unit;
    } meanings[ROLE_COUNT] = {
        [ROLE_CPU_TIME] = {"cputime", UNIT_NANOSECONDS},
        [ROLE_WALL] = {"wall", UNIT_NANOSECONDS},
        [ROLE_ALLOCATION] = {"alloc", UNIT_BYTES},
        [ROLE_ALLOCATION_SAMPLE] = {"alloc", UNIT_BYTES},
        [ROLE_LIVE_OBJECT] = {"alloc:live", UNIT_BYTES},
        [ROLE_MONITOR] = {"lock", UNIT_NANOSECONDS},
        [ROLE_MALLOC] = {"nativemem", UNIT_BYTES},
        [ROLE_NATIVE_LOCK] = {"nativelock", UNIT_NANOSECONDS},
        [ROLE_IN_NATIVE] = {"innative", UNIT_NANOSECONDS},
        [ROLE_TRACE] = {"trace", UNIT_NANOSECONDS},
    };
    struct profile *profile = events->names.profile;
    declare_time(events);
    for (size_t role = 0; role < ROLE_COUNT; role++)
        if (meanings[role].name && events->counts[role] > 0)
            events->events[role] = add_event(events, meanings[role].name, meanings[role].unit,
                                             events->intervals[role]);
    if (events->counts[ROLE_ALLOCATION] > 0) // both would count the same bytes
        events->events[ROLE_ALLOCATION_SAMPLE] = 0;
    uint32_t key = profile_add_text(profile, "state");
    events->states[0] = profile_set_label(profile, 0, key, profile_add_text(profile, "sleeping"));
    events->states[1] = profile_set_label(profile, 0, key, profile_add_text(profile, "running"));
}

// The JDK records every park, also that of a pool's idle thread.
static bool is_lock(struct jfr_names *names, const struct jfr_record *event) {
    struct jfr_record class;
    jfr_chunk_follow(names->chunk, event, SLOT_CLASS, &class);
    const char *name = jfr_chunk_text(names->chunk, &class, SLOT_NAME, &names->texts[0]);
    return names->origin != ORIGIN_JDK || strstr(name, "Lock$") || strstr(name, "/Semaphore$") ||
           strstr(name, "/StampedLock");
}

void jfr_foreign_classify(struct jfr_events *events, enum jfr_role role,
                          const struct jfr_record *event, struct profile_sample *sample) {
    struct jfr_names *names = &events->names;
    if (role == ROLE_WALL) {
        const char *state = jfr_chunk_text(names->chunk, event, SLOT_STATE, &names->texts[0]);
        sample->labels = events->states[strcmp(state, "STATE_RUNNABLE") == 0];
        if (!sample->event)
            sample->event = events->events[role] =
                add_event(events, "wall", UNIT_NANOSECONDS, events->intervals[role]);
    } else if (role == ROLE_PARK) {
        sample->event = add_event(events, is_lock(names, event) ? "lock" : "park", UNIT_NANOSECONDS,
                                  events->intervals[ROLE_MONITOR]);
    }
}

static int compare_blocks(const void *left, const void *right) {
    const struct profile_sample *a = left;
    const struct profile_sample *b = right;
    if (a->address != b->address)
        return a->address < b->address ? -1 : 1;
    return a->time_ns != b->time_ns ? (a->time_ns < b->time_ns ? -1 : 1) : !a->event - !b->event;
}

// A block is live if the last that happened at its address is that it was taken. A free has no
// event.
void jfr_foreign_settle_blocks(struct jfr_events *events, bool is_last) {
    struct profile_sample *blocks = events->blocks.items;
    size_t count = events->blocks.count;
    if (count == 0)
        return;
    qsort(blocks, count, sizeof *blocks, compare_blocks);
    events->blocks.count = 0;
    for (size_t i = 0; i < count; i++)
        if (blocks[i].event && (i + 1 == count || blocks[i + 1].address != blocks[i].address))
            blocks[events->blocks.count++] = blocks[i];
    if (!is_last)
        return;
    uint32_t live = add_event(events, "nativemem:live", UNIT_BYTES, events->intervals[ROLE_MALLOC]);
    VEC_EACH (block, &events->blocks) {
        block->event = live;
        profile_add_sample(events->names.profile, *block);
    }
}
