// Random numbers for sampling, from a stream of the calling thread's. Safe in signal context. They
// take no floating point, whose flags and traps are the host's.
#pragma once

#include "native/base/util.h"

// Uniform, from 0 to below `limit`.
uint64_t random_below(uint64_t limit);

// Exponential, rounded down. `mean` is below 2^56.
uint64_t random_exponential(uint64_t mean);
