// Keeps when a profile's samples were taken, in memory that does not grow with its duration.
#pragma once

#include "agent/profile/profile.h"

// For profile_add_sample. Returns false when memory runs out.
bool moments_add(struct profile *profile, uint32_t total, const struct profile_sample *sample);
