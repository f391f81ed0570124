// Adds one profile's samples, counters and notes to another. Copying with a filter is the same.
#pragma once

#include "agent/profile/view.h"

struct merge_options {
    bool follows_clock; // samples keep their time of day; otherwise each profile starts at 0
    bool drops_places;  // as in struct import
    bool normalizes;
    const char *process;           // the label `process` of samples that have none
    const char *labels[2][2];      // keys and values to set on every sample
    const char *dropped_labels[2]; // keys
    bool pools_threads; // those whose names differ only in their numbers become one, without an id

    const struct view_options *filter; // only what it shows, and only its event if it names one
    const uint32_t *stacks;            // by stack of `from`: another of its stacks to take; or NULL
    int64_t from_ns;
    int64_t to_ns; // 0 for the end

    // Only this event of `from` and its PROFILE_UNKNOWN_EVENT are taken, as the latter.
    uint32_t counted_event;
    // For the mean of runs (see profile_runs): amounts are multiplied by the one and divided by the
    // other. 0 is 1.
    int64_t multiplier;
    int64_t divisor;
};

// `to` is damaged if memory runs out. It does not take over profile_runs.
void merge_add(struct profile *to, const struct profile *from, const struct merge_options *options);

// Replaces the profile by its copy.
void merge_rewrite(struct profile *profile, const struct merge_options *options);
