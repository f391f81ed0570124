// The perf events that can be asked for by name.
#pragma once

#include "native/base/error.h"

struct perf_name {
    const char *name;
    uint32_t type;
    uint64_t config;
    int64_t default_period;
};

extern const struct perf_name perf_names[]; // up to one without a name

// Returns NULL for an unknown name.
const struct perf_name *perf_name_find(const char *name);

// Says why the event could not be opened, from perf_event_open's errno. Returns false.
bool perf_name_explain(const struct perf_name *name, int cause, struct error *error);
