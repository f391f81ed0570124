// Takes the CPU sampler's calls, on the sampled threads. Safe in signal context.
#pragma once

#include "agent/recorder/collector.h"
#include "native/events/cpu_sampler.h"

struct cpu_samples {
    struct collector *collector;
    uint32_t event;
    int64_t interval_ns;
};

// `samples` must outlive the sampler.
struct cpu_consumer cpu_samples_consumer(struct cpu_samples *samples);
