// Turns a profile's samples into JFR events: those that other readers know wherever one fits, and
// straddle.Sample for the rest.
#pragma once

#include "agent/formats/jfr_constants.h"

enum jfr_carrier {
    JFR_CARRIER_SAMPLE,
    JFR_CARRIER_CPU,
    JFR_CARRIER_WALL,
    JFR_CARRIER_ALLOC,
    JFR_CARRIER_LOCK,
    JFR_CARRIER_MALLOC,
    JFR_CARRIER_NATIVE_LOCK,
};

// A zeroed one has written nothing.
struct jfr_samples {
    struct jfr_constants constants;
    int64_t tick_ns;
    // Makes a standard event also of a sample that does not weigh one interval, such as perf's
    // with their varying periods. A straddle.Sample of no samples then corrects the weight.
    bool corrects_weights;
    int64_t repeats; // the events of this chunk that stand for the same sample as the one before
    VEC(enum jfr_carrier) carriers; // of the events that this chunk has declared
    struct idmap labels;            // the last written, plus one, by thread and event
};

void jfr_samples_deinit(struct jfr_samples *samples);
void jfr_samples_start_chunk(struct jfr_samples *samples, const struct profile *profile);

// Appends the settings of the events that this chunk has not declared. Call it before their
// samples.
void jfr_samples_declare(struct jfr_samples *samples, struct buffer *out,
                         const struct profile *profile);
void jfr_samples_add(struct jfr_samples *samples, struct buffer *out, const struct profile *profile,
                     const struct profile_sample *sample);
