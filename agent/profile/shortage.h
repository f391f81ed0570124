// Says in a profile's notes why an event has few samples or none, and what to change.
#pragma once

#include "agent/profile/profile.h"

// `cpu_ns` is what the process used meanwhile.
void shortage_add_notes(struct profile *profile, int64_t cpu_ns);
