// Turns the constants of a JFR chunk into a profile's threads, stacks and labels, each once.
#pragma once

#include "agent/formats/read/jfr_chunk.h"
#include "agent/profile/profile.h"

enum jfr_origin {
    ORIGIN_JDK,
    ORIGIN_ASYNC_PROFILER,
    ORIGIN_STRADDLE
};

// What straddle.NativeMethod says of a method.
struct jfr_method_facts {
    enum frame_kind kind;
    uint32_t file;
    uint32_t module;
};

// Set the profile, and zero the rest.
struct jfr_names {
    struct profile *profile;
    struct idmap threads; // for all chunks

    const struct jfr_chunk *chunk;
    enum jfr_origin origin;
    VEC(uint32_t) libraries; // modules, in the order of the chunk's events
    struct idmap modules;    // by name
    VEC(struct jfr_method_facts) facts;
    struct idmap fact_ids; // by method
    struct idmap frames;   // by the hash of their values
    struct idmap details;  // frames, by class
    struct idmap labels;

    VEC(uint32_t) path;
    struct buffer texts[3];
    bool is_too_deep;
};

void jfr_names_deinit(struct jfr_names *names);
void jfr_names_start_chunk(struct jfr_names *names, const struct jfr_chunk *chunk,
                           enum jfr_origin origin);

// For jdk.NativeLibrary and straddle.NativeMethod. Give all of the first, then all of the second,
// and only then ask for stacks.
void jfr_names_add_library(struct jfr_names *names, const struct jfr_record *event);
void jfr_names_add_method(struct jfr_names *names, const struct jfr_record *event);

// Each takes an event, and gives an id in the profile.
uint32_t jfr_names_text(struct jfr_names *names, const struct jfr_record *event,
                        enum jfr_slot slot);
uint32_t jfr_names_thread(struct jfr_names *names, const struct jfr_record *event);
uint32_t jfr_names_labels(struct jfr_names *names, const struct jfr_record *event);
// It ends in the event's class, where that has one.
uint32_t jfr_names_stack(struct jfr_names *names, const struct jfr_record *event);
