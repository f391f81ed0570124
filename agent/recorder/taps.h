// Further consumers of a pipeline. A tap copies one event's samples into a profile of its own, and
// has that event's source started if the recording lacks it. For one thread at a time.
#pragma once

#include "agent/profile/import.h"
#include "agent/recorder/sources/source.h"

// Set the first three members, and zero the rest. It can be attached to one pipeline after another.
struct tap {
    const struct event_options *events; // its first request is the one
    struct profile *profile;
    int64_t start_ns; // the profile's, on the monotonic clock

    struct pipeline *pipeline; // NULL while it is not attached
    struct import import;
    struct idmap event_ids;
    struct idmap thread_ids;
    struct tap *next;
};

// A pipeline's. A zeroed one has none.
struct taps {
    struct tap *first;
    struct aside *asides[EVENT_KIND_COUNT];
};

bool tap_attach(struct tap *tap, struct pipeline *pipeline, struct error *error);
// The tap has all its samples on return. One that is not attached is left alone.
void tap_detach(struct tap *tap);

// Gives the tap what the recording has of its event so far, without attaching it.
void tap_copy_totals(struct tap *tap, struct pipeline *pipeline);

// For the pipeline. A halt returns false if a source is stuck.
void taps_tend(struct taps *taps, bool thorough);
bool taps_halt(struct taps *taps);
void taps_deinit(struct taps *taps);
