// The indexes of the units that have been looked into, for one Dwarf handle and the files that it
// refers to. Set `code` and zero the rest.
#pragma once

#include "native/base/idmap.h"
#include "native/dwarf/unit_index.h"

struct unit_cache {
    const struct range_table *code;
    struct idmap ids;
    VEC(struct unit_index *) indexes;
    bool is_out_of_memory;
};

// Call it before the handle ends.
void unit_cache_clear(struct unit_cache *cache);

// The index of the unit that holds `die`. Returns NULL when memory runs out.
const struct unit_index *unit_cache_get(struct unit_cache *cache, Dwarf_Die *die);
