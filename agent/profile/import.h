// Copies things from one profile into another. Each takes an id in `from`, and gives the id in
// `to`; 0 gives 0, and so does running out of memory. `from` may grow between the calls.
#pragma once

#include "agent/profile/profile.h"

typedef VEC(uint32_t) import_ids;

// Set the first four members, and zero the rest.
struct import {
    struct profile *to;
    const struct profile *from;
    // Leaves out where a module was loaded and from which path, so that processes share it.
    bool drops_places;
    // Also leaves out build-ids, and the numbers in the names of generated classes.
    bool normalizes;

    import_ids modules;
    import_ids functions;
    import_ids frames;
    import_ids stacks;
    import_ids path;
};

#define AUTO_IMPORT CLEANUP(import_deinit)

void import_deinit(struct import *import);

uint32_t import_text(struct import *import, uint32_t id);
uint32_t import_frame(struct import *import, uint32_t id);
uint32_t import_stack(struct import *import, uint32_t id);
uint32_t import_event(struct import *import, uint32_t id);
// The labels go on top of `onto`, a set in `to`.
uint32_t import_labels(struct import *import, uint32_t id, uint32_t onto);
