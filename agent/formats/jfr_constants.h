// Writes the constants that JFR events refer to, each of them once.
#pragma once

#include "agent/formats/jfr_schema.h"
#include "agent/profile/profile.h"

// A zeroed one has written nothing.
struct jfr_constants {
    struct idmap written;    // by type and id
    struct idmap thread_ids; // by the profile's thread
    struct {
        struct buffer bytes;
        size_t count;
    } pools[JFR_TYPE_END]; // waiting for the next checkpoint
    bool out_of_memory;
};

enum {
    JFR_STATE_DEFAULT = 1 // a thread state, which jfr-converter takes for CPU time
};

void jfr_constants_deinit(struct jfr_constants *constants);

// Each returns the id to put in an event.
uint32_t jfr_constants_stack(struct jfr_constants *constants, const struct profile *profile,
                             uint32_t stack);
uint32_t jfr_constants_thread(struct jfr_constants *constants, const struct profile *profile,
                              uint32_t thread);

// Appends a checkpoint with all that is new. `distance` is the offset of the checkpoint before it,
// relative to this one, or 0 for the first. Returns false, appending nothing, if nothing is new.
bool jfr_constants_add_checkpoint(struct jfr_constants *constants, struct buffer *out,
                                  int64_t ticks, int64_t distance);
