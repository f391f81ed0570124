#include "agent/samples/live.h"

void live_deinit(struct live *live) {
    idmap_deinit(&live->by_address);
    VEC_DEINIT(&live->blocks);
}

static void add_as(struct live *live, uint32_t event, struct profile_sample sample) {
    sample.event = event;
    if (event)
        profile_add_sample(live->profile, sample);
}

void live_add(struct live *live, struct profile_sample sample) {
    live_release(live, sample.address); // the block that was there has gone unseen
    if (!VEC_RESERVE(&live->blocks, live->blocks.count + 1) ||
        !idmap_put(&live->by_address, sample.address, (uint32_t)live->blocks.count + 1)) {
        live->profile->out_of_memory = true;
        return;
    }
    live->blocks.items[live->blocks.count++] = sample;
    add_as(live, live->live_event, sample);
    live->in_use += sample.weight;
    if (live->in_use <= live->high_water)
        return;
    sample.weight = live->in_use - live->high_water;
    live->high_water = live->in_use;
    add_as(live, live->growth_event, sample);
}

void live_release(struct live *live, uint64_t address) {
    uint32_t position = idmap_get(&live->by_address, address);
    if (!position)
        return;
    struct profile_sample sample = live->blocks.items[position - 1];
    struct profile_sample last = live->blocks.items[--live->blocks.count];
    live->blocks.items[position - 1] = last;
    idmap_put(&live->by_address, last.address, position);
    idmap_remove(&live->by_address, address);

    live->in_use -= sample.weight;
    sample.count = -sample.count;
    sample.weight = -sample.weight;
    add_as(live, live->live_event, sample);
}
