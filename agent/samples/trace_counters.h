// The counters of the group `trace`.
#pragma once

#include "agent/profile/profile.h"
#include "native/trace/tally.h"

// Adds what a function's numbers have gained. Its `entries` are the calls that did not finish.
void trace_counters_add(struct profile *profile, const char *function, const struct tally *gain,
                        int64_t untimed);
