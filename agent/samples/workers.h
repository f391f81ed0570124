// Tells the threads that native code started, such as a tokio pool, from the JVM's and our own. It
// goes by the root of their stacks, so a worker stays one when it attaches to the JVM.
#pragma once

#include "agent/profile/profile.h"

// A stored label whose key starts with this counts only on workers, and without it.
#define WORKERS_KEY_PREFIX '\x01'

// A zeroed one is empty.
struct workers {
    VEC(uint8_t) origins; // by the profile's thread
};

void workers_deinit(struct workers *workers);

// A stack that does not show who started the thread gets the answer of the last one that did.
bool workers_include(struct workers *workers, const struct profile *profile, uint32_t thread,
                     uint32_t stack);
