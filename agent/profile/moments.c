#include "agent/profile/moments.h"

enum {
    FIRST_SLOT_NS = 10000000,
    DEFAULT_LIMIT = 1 << 21
};

static void add_into(struct profile_moment *moment, int64_t count, int64_t weight) {
    moment->count = add_saturating(moment->count, count);
    moment->weight = add_saturating(moment->weight, weight);
}

// Widens the slots by 2 ** `shift`. Moments come nearly in the order of time, so one pass joins
// those that now share a slot.
static void widen(struct profile *profile, unsigned shift) {
    struct profile_moment *moments = profile->moments.items;
    size_t kept = 0;
    VEC_EACH (total, &profile->totals.list)
        total->last_moment = 0;
    VEC_EACH (moment, &profile->moments) {
        struct profile_total *total = profile_total(profile, moment->total);
        moment->slot = (uint32_t)((uint64_t)moment->slot >> shift);
        if (total->last_moment && moments[total->last_moment - 1].slot == moment->slot) {
            add_into(&moments[total->last_moment - 1], moment->count, moment->weight);
        } else {
            moments[kept++] = *moment;
            total->last_moment = kept;
        }
    }
    profile->moments.count = kept;
    profile->slot_ns <<= shift;
}

void moments_coarsen(struct profile *profile, int64_t slot_ns) {
    if (!profile->slot_ns)
        profile->slot_ns = FIRST_SLOT_NS;
    unsigned shift = 0;
    while (profile->slot_ns << shift < MIN(slot_ns, INT64_MAX / PROFILE_SLOTS / 2))
        shift++;
    if (shift > 0)
        widen(profile, shift);
}

void moments_delay(struct profile *profile, int64_t ns) {
    moments_coarsen(profile, add_saturating(profile->duration_ns, ns) / (PROFILE_SLOTS - 2));
    int64_t slots = MIN((ns - 1) / profile->slot_ns + 1, PROFILE_SLOTS - 1);
    VEC_EACH (moment, &profile->moments)
        moment->slot = (uint32_t)MIN(moment->slot + slots, PROFILE_SLOTS - 1);
    ns = slots * profile->slot_ns;
    VEC_EACH (sample, &profile->timeline)
        sample->time_ns = add_saturating(sample->time_ns, ns);
    profile->start_epoch_ns -= ns;
    profile->duration_ns = add_saturating(profile->duration_ns, ns);
}

static int compare_moments(const void *left, const void *right) {
    const struct profile_moment *a = left;
    const struct profile_moment *b = right;
    return (a->slot > b->slot) - (a->slot < b->slot);
}

// Merged profiles and freed memory bring moments out of order, so sorting may be enough.
static void make_room(struct profile *profile, size_t limit) {
    qsort(profile->moments.items, profile->moments.count, sizeof(struct profile_moment),
          compare_moments);
    widen(profile, 0);
    while (profile->moments.count > limit / 4 * 3 && profile->slot_ns < INT64_MAX / PROFILE_SLOTS)
        widen(profile, 1);
}

bool moments_add(struct profile *profile, uint32_t total, const struct profile_sample *sample) {
    int64_t time_ns = MAX(sample->time_ns, 0);
    if (!profile->slot_ns)
        profile->slot_ns = FIRST_SLOT_NS;
    unsigned shift = 0;
    while (time_ns / PROFILE_SLOTS >> shift >= profile->slot_ns)
        shift++;
    if (shift > 0)
        widen(profile, shift);
    size_t limit = MAX(profile->moment_limit ? profile->moment_limit : DEFAULT_LIMIT,
                       2 * profile->totals.list.count);
    if (profile->moments.count >= limit)
        make_room(profile, limit);

    struct profile_moment moment = {total, (uint32_t)(time_ns / profile->slot_ns), sample->count,
                                    sample->weight};
    uint64_t *last = &profile_total(profile, total)->last_moment;
    if (*last && profile->moments.items[*last - 1].slot == moment.slot) {
        add_into(&profile->moments.items[*last - 1], moment.count, moment.weight);
        return true;
    }
    if (!VEC_PUSH(&profile->moments, moment))
        return false;
    *last = profile->moments.count;
    return true;
}
