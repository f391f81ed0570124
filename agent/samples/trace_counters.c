#include "agent/samples/trace_counters.h"

#include <inttypes.h>
#include <stdio.h>

static void add(struct profile *profile, const char *function, const char *name, int64_t gain) {
    int64_t *counter = gain ? profile_counter(profile, "trace", function, name) : NULL;
    if (counter)
        *counter += gain;
}

void trace_counters_add(struct profile *profile, const char *function, const struct tally *gain,
                        int64_t untimed) {
    add(profile, function, "calls", gain->calls);
    add(profile, function, "total_ns", gain->total_ns);
    add(profile, function, "unfinished", gain->entries);
    add(profile, function, "untimed", untimed);
    for (int i = 0; i < TALLY_BUCKETS; i++) {
        char name[32];
        if (gain->buckets[i] == 0)
            continue;
        snprintf(name, sizeof name, "under_%" PRIu64 "_ns", UINT64_C(1) << i);
        add(profile, function, name, gain->buckets[i]);
    }
}
