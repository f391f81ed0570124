// How many of a profile's samples are whole, and why the others are not.
#pragma once

#include "agent/profile/profile.h"

struct quality_reason {
    uint32_t marker; // its name, in the profile's strings
    uint64_t count;
};

struct quality {
    uint64_t total;
    uint64_t whole;
    VEC(struct quality_reason)
    reasons; // largest first; a stack counts under the marker nearest its leaf
};

#define AUTO_QUALITY CLEANUP(quality_deinit)

// Counts the samples of one event, or of all if that is 0. Returns false when memory runs out.
bool quality_init(struct quality *quality, const struct profile *profile, uint32_t event);
void quality_deinit(struct quality *quality);

static inline double quality_percent(const struct quality *quality, uint64_t count) {
    return quality->total ? 100.0 * (double)count / (double)quality->total : 0;
}
