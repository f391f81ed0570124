// Takes the samples of all followed processes into one profile.
#pragma once

#include "agent/cli/run/hub.h"
#include "agent/samples/intake.h"

struct gather {
    struct intake intake; // first, since its callback finds the rest from it
    struct hub *hub;
    uint64_t stalled_at; // where the queue has stood, with a sample half written
    int64_t stalled_since_ns;
    uint64_t torn_count;
};

// The arguments must outlive it, and it the command.
bool gather_init(struct gather *gather, struct hub *hub, const struct options *options,
                 struct profile *profile, struct error *error);
void gather_some(struct gather *gather);

// `cpu_ns` is what the kernel counted for the processes; what no sample covers of it is shown.
void gather_finish(struct gather *gather, int64_t cpu_ns);
