// Derives two events from the samples of an allocation and their releases: what is still in use,
// and what raised the high-water mark. For one thread at a time.
#pragma once

#include "agent/profile/profile.h"

// Set the first three members, and zero the rest.
struct live {
    struct profile *profile;
    uint32_t live_event; // each may be 0
    uint32_t growth_event;

    struct idmap by_address;
    VEC(struct profile_sample) blocks;
    int64_t in_use;
    int64_t high_water;
};

void live_deinit(struct live *live);

void live_add(struct live *live, struct profile_sample sample);
// An address that no sample had is ignored.
void live_release(struct live *live, uint64_t address);
