// The frames of compiled code at a return address, kept so that its debug data and its methods are
// read only once. Safe in signal context, under the guard.
//
// The table is the caller's. Its frames name methods by their ids in one method table.
#pragma once

#include "agent/hotspot/code_cache.h"
#include "agent/samples/java_frame.h"
#include "native/base/record_table.h"

enum {
    CALL_SITES_SIZE = 8 << 20, // past it, new sites are read each time
    CALL_SITES_BUCKETS = 1 << 14
};

struct call_site {
    uint32_t frame_size;
    uint32_t count;
    struct java_frame frames[]; // innermost first
};

// Tells this compilation from any other that is, or was, at the same address.
uint64_t call_site_key(const struct layout *layout, const struct blob *blob, uintptr_t pc);

// Returns NULL if it is not there.
const struct call_site *call_site_find(const struct record_table *sites, uint64_t key);

void call_site_add(struct record_table *sites, uint64_t key, const struct blob *blob,
                   const struct java_frame *frames, size_t count);
