// A set of addresses, kept as ranges. For one thread at a time, in signal context too. A zeroed set
// is empty. When it is full it forgets addresses, and never makes any up.
#pragma once

#include "native/base/util.h"

struct range {
    uint64_t start;
    uint64_t end;
};

struct range_set {
    size_t count;
    bool has_forgotten;
    struct range ranges[1 << 16]; // rising, and apart
};

void range_set_add(struct range_set *set, struct range range);
void range_set_remove(struct range_set *set, struct range range);

// The lowest part of `range` that is in the set. Its end is 0 if there is none.
struct range range_set_first_in(const struct range_set *set, struct range range);
