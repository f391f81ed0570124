// Derives two events from the samples of an allocation and their releases: what is still in use,
// and what raised the high-water mark. For one thread at a time.
#pragma once

#include "agent/profile/profile.h"

// A release's `size` is one of these, or the number of bytes that are unmapped from its address on.
enum {
    LIVE_FREED = 0,
    LIVE_MOVING = -1, // as freed, unless this follows:
    LIVE_STAYED = -2,
};

// Set the first three members, and zero the rest.
struct live {
    struct profile *profile;
    uint32_t live_event; // each may be 0
    uint32_t growth_event;

    struct idmap by_address;
    VEC(struct profile_sample) blocks;
    VEC(uint64_t) paged;               // the addresses of the blocks that are whole pages, falling
    struct profile_sample moving[256]; // the latest
    size_t moving_count;
    int64_t in_use;
    int64_t high_water;
};

void live_deinit(struct live *live);

void live_add(struct live *live, struct profile_sample sample);
// Both ignore an address that no sample had. A block that is unmapped in part keeps its share.
void live_release(struct live *live, uint64_t address);
void live_take_release(struct live *live, uint64_t address, int64_t size);
