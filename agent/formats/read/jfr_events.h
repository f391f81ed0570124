// Reads the events of JFR chunks into one profile.
#pragma once

#include "agent/formats/read/jfr_names.h"

// The types of event that we read. Those from ROLE_EXECUTION on are samples, and the profile's
// events come in this order.
enum jfr_role {
    ROLE_NONE,
    ROLE_RECORDING,
    ROLE_JVM,
    ROLE_SETTING,
    ROLE_EVENT,
    ROLE_LIBRARY,
    ROLE_NOTE,
    ROLE_COUNTER,
    ROLE_METHOD,
    ROLE_LABELS,
    ROLE_FREE,
    ROLE_EXECUTION,
    ROLE_CPU_TIME,
    ROLE_WALL,
    ROLE_ALLOCATION,
    ROLE_ALLOCATION_SAMPLE,
    ROLE_LIVE_OBJECT,
    ROLE_MONITOR,
    ROLE_PARK,
    ROLE_MALLOC,
    ROLE_NATIVE_LOCK,
    ROLE_IN_NATIVE,
    ROLE_TRACE,
    ROLE_SAMPLE,
    ROLE_COUNT
};

// Set the profile of `names`, and zero the rest.
struct jfr_events {
    struct jfr_names names;
    bool has_begun;
    int64_t chunk_ns; // its start, in the profile's time
    uint64_t counts[ROLE_COUNT];
    size_t firsts[ROLE_COUNT];   // where each role's first event is
    uint32_t events[ROLE_COUNT]; // the event that each role's samples belong to; 0 to skip them

    // For our own chunks.
    struct idmap declared; // events, by the chunk's id
    struct idmap labels;   // plus one, by thread and event

    // For those of others.
    int64_t intervals[ROLE_COUNT];
    uint32_t event_name;
    uint32_t engine;
    uint32_t states[2];                // labels: sleeping, running
    VEC(struct profile_sample) blocks; // taken and freed, in the order of the file
};

enum jfr_origin jfr_events_origin(const struct jfr_chunk *chunk);
bool jfr_events_read(struct jfr_events *events, struct jfr_chunk *chunk, struct error *error);
// Call after the last chunk, whatever the result.
void jfr_events_finish(struct jfr_events *events);

// In jfr_foreign.c: what the events of the JDK and of async-profiler stand for.
void jfr_foreign_setting(struct jfr_events *events, const struct jfr_record *event);
void jfr_foreign_declare(struct jfr_events *events);
// Sets the sample's event and labels, where its role alone does not tell them.
void jfr_foreign_classify(struct jfr_events *events, enum jfr_role role,
                          const struct jfr_record *event, struct profile_sample *sample);
// Adds the blocks that were not freed as `nativemem:live`.
void jfr_foreign_settle_blocks(struct jfr_events *events, bool is_last);
