// Writes the constants that JFR events refer to, each of them once.
#pragma once

#include "agent/formats/jfr_schema.h"
#include "agent/profile/profile.h"

struct jfr_method {
    uint32_t id;
    uint32_t uses;
    bool is_written; // in this chunk, under this id
};

// A zeroed one has written nothing.
struct jfr_constants {
    struct idmap written; // by type and id
    // These ids hold for all chunks, since the JDK's reader keeps constants from one to the next.
    struct idmap thread_ids; // by the profile's thread
    struct idmap taken_tids;
    VEC(struct jfr_method) methods;
    struct idmap method_numbers; // places in `methods`, from 1, by function, kind and file
    VEC(uint32_t) frame_methods; // the same, by frame
    uint32_t short_id_count;
    struct buffer events; // that describe the constants
    struct {
        struct buffer bytes;
        size_t count;
    } pools[JFR_TYPE_END]; // waiting for the next checkpoint
    bool out_of_memory;
};

// jfr-converter takes the first for CPU time, and the others for wall-clock time.
enum jfr_state {
    JFR_STATE_DEFAULT = 1,
    JFR_STATE_RUNNABLE,
    JFR_STATE_SLEEPING
};

enum {
    JFR_NO_DESCRIPTOR = INT32_MAX // the symbol that stands in for one
};

// For straddle.NativeMethod: the kinds of frame that JFR has no type for, and NULL for the others.
extern const char *const jfr_kind_names[FRAME_KIND_COUNT];

void jfr_constants_deinit(struct jfr_constants *constants);
void jfr_constants_start_chunk(struct jfr_constants *constants);

// Each returns the id to put in an event.
uint32_t jfr_constants_stack(struct jfr_constants *constants, const struct profile *profile,
                             uint32_t stack);
uint32_t jfr_constants_thread(struct jfr_constants *constants, const struct profile *profile,
                              uint32_t thread);
uint32_t jfr_constants_labels(struct jfr_constants *constants, const struct profile *profile,
                              uint32_t labels);
// `text` is a class as Java source spells it.
uint32_t jfr_constants_class(struct jfr_constants *constants, const struct profile *profile,
                             uint32_t text);

// Appends the events that describe the new constants.
void jfr_constants_add_events(struct jfr_constants *constants, struct buffer *out);

// Appends a checkpoint with all that is new. `distance` is the offset of the checkpoint before it,
// relative to this one, or 0 for the first. Returns false, appending nothing, if nothing is new.
bool jfr_constants_add_checkpoint(struct jfr_constants *constants, struct buffer *out,
                                  int64_t ticks, int64_t distance);
