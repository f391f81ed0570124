// Numbers as text. printf would write a fraction as the host's locale has it.
#pragma once

#include "agent/profile/profile.h"

struct number {
    char text[48];
};

struct number number_fixed(double value, int decimals);
// With up to three decimals, as few as it needs.
struct number number_short(double value);
// `count / runs` in the same way, and exact for one run.
struct number number_per_run(uint64_t count, int64_t runs);
struct number number_percent(double part, double whole, int decimals);
// With three digits and a unit that suits it: `1.25 ms`, `512 KiB`.
struct number number_amount(double value, enum profile_unit unit);

// `nanoseconds`, `bytes` or `events`.
const char *number_unit_name(enum profile_unit unit);

// What to divide a weight by for one run's share; see profile_runs.
static inline int64_t number_weight_runs(const struct profile *profile, enum profile_unit unit) {
    return unit == UNIT_EVENTS ? profile_runs(profile) : 1;
}

// All zero for the id 0, but for its unit.
static inline struct profile_event number_event(const struct profile *profile, uint32_t id) {
    return id ? *profile_event(profile, id) : (struct profile_event){.unit = UNIT_EVENTS};
}
