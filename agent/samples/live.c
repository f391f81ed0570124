#include "agent/samples/live.h"

#include <string.h>

enum {
    SMALLEST_PAGE = 4096
};

void live_deinit(struct live *live) {
    idmap_deinit(&live->by_address);
    VEC_DEINIT(&live->blocks);
    VEC_DEINIT(&live->paged);
}

static void add_as(struct live *live, uint32_t event, struct profile_sample sample) {
    sample.event = event;
    if (event)
        profile_add_sample(live->profile, sample);
}

static bool is_paged(const struct profile_sample *block) {
    return block->size > 0 && (block->address | (uint64_t)block->size) % SMALLEST_PAGE == 0;
}

// The place of the first address that is not above this one.
static size_t paged_place(const struct live *live, uint64_t address) {
    size_t low = 0;
    for (size_t high = live->paged.count; low < high;) {
        size_t middle = (low + high) / 2;
        if (live->paged.items[middle] > address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static const struct profile_sample *find(const struct live *live, uint64_t address) {
    uint32_t position = idmap_get(&live->by_address, address);
    return position ? &live->blocks.items[position - 1] : NULL;
}

static void keep(struct live *live, struct profile_sample sample) {
    live_release(live, sample.address); // the block that was there has gone unseen
    if (!VEC_RESERVE(&live->blocks, live->blocks.count + 1) ||
        !VEC_RESERVE(&live->paged, live->paged.count + 1) ||
        !idmap_put(&live->by_address, sample.address, (uint32_t)live->blocks.count + 1)) {
        live->profile->out_of_memory = true;
        return;
    }
    live->blocks.items[live->blocks.count++] = sample;
    if (is_paged(&sample)) {
        size_t at = paged_place(live, sample.address);
        uint64_t *place = live->paged.items + at;
        memmove(place + 1, place, (live->paged.count++ - at) * sizeof *place);
        *place = sample.address;
    }
    add_as(live, live->live_event, sample);
    live->in_use += sample.weight;
}

void live_add(struct live *live, struct profile_sample sample) {
    keep(live, sample);
    if (live->in_use <= live->high_water)
        return;
    sample.weight = live->in_use - live->high_water;
    live->high_water = live->in_use;
    add_as(live, live->growth_event, sample);
}

void live_release(struct live *live, uint64_t address) {
    uint32_t position = idmap_get(&live->by_address, address);
    if (!position || !live->blocks.items)
        return;
    struct profile_sample sample = live->blocks.items[position - 1];
    struct profile_sample last = live->blocks.items[--live->blocks.count];
    live->blocks.items[position - 1] = last;
    idmap_put(&live->by_address, last.address, position);
    idmap_remove(&live->by_address, address);
    if (is_paged(&sample)) {
        size_t at = paged_place(live, address);
        uint64_t *place = live->paged.items + at;
        memmove(place, place + 1, (--live->paged.count - at) * sizeof *place);
    }

    live->in_use -= sample.weight;
    sample.count = -sample.count;
    sample.weight = -sample.weight;
    add_as(live, live->live_event, sample);
}

static void keep_part(struct live *live, struct profile_sample block, uint64_t start,
                      uint64_t end) {
    if (start >= end)
        return;
    block.weight = (int64_t)((double)block.weight / (double)block.size * (double)(end - start));
    block.address = start;
    block.size = (int64_t)(end - start);
    keep(live, block);
}

static void unmap(struct live *live, uint64_t start, uint64_t end) {
    for (size_t at; (at = paged_place(live, end - 1)) < live->paged.count;) {
        struct profile_sample block = *find(live, live->paged.items[at]);
        uint64_t block_end = block.address + (uint64_t)block.size;
        if (block_end <= start)
            break;
        live_release(live, block.address);
        keep_part(live, block, block.address, start);
        keep_part(live, block, end, block_end);
    }
}

static void bring_back(struct live *live, uint64_t address) {
    for (size_t age = 1; age <= MIN(live->moving_count, ARRAY_LEN(live->moving)); age++) {
        struct profile_sample *block =
            &live->moving[(live->moving_count - age) % ARRAY_LEN(live->moving)];
        if (block->address == address) {
            keep(live, *block);
            block->address = 0;
            return;
        }
    }
}

void live_take_release(struct live *live, uint64_t address, int64_t size) {
    const struct profile_sample *moving = size == LIVE_MOVING ? find(live, address) : NULL;
    if (moving)
        live->moving[live->moving_count++ % ARRAY_LEN(live->moving)] = *moving;
    if (size > 0)
        unmap(live, address, address + (uint64_t)size);
    else if (size == LIVE_STAYED)
        bring_back(live, address);
    else
        live_release(live, address);
}
