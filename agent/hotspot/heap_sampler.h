// How many bytes one of the JVM's allocation samples stands for: the object's size, divided by the
// chance that it had of being sampled.
#pragma once

#include "agent/hotspot/hotspot.h"

struct heap_sampler {
    int64_t interval;
    struct hotspot *vm; // NULL unless the JVM's sampler needs correcting
    intptr_t allocated_offset;
    intptr_t buffer_start_offset;
    intptr_t buffer_top_offset;
};

void heap_sampler_init(struct heap_sampler *sampler, struct hotspot *vm, int java_version,
                       int64_t interval);

// Call on the allocating thread, for each of its samples.
int64_t heap_sampler_weigh(const struct heap_sampler *sampler, jobject object, int64_t size);
