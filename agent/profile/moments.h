// Keeps when a profile's samples were taken, in memory that does not grow with its duration.
#pragma once

#include "agent/profile/profile.h"

// Makes the slots at least this wide.
void moments_coarsen(struct profile *profile, int64_t slot_ns);

// Makes the profile start earlier by at least `ns`, which is above 0.
void moments_delay(struct profile *profile, int64_t ns);

// For profile_add_sample. Returns false when memory runs out.
bool moments_add(struct profile *profile, uint32_t total, const struct profile_sample *sample);
