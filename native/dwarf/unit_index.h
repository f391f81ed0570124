// The functions of one unit of DWARF by address, and the scopes that qualify their names. It is
// made in one pass, and points into the unit's Dwarf handle.
//
// libdw's own dwarf_getscopes searches the unit anew for each address, and misses functions within
// namespaces.
#pragma once

#include <elfutils/libdw.h>

#include "native/dwarf/range_table.h"

#define UNIT_INDEX_NONE UINT32_MAX

// A function with code of its own, or an inlined call.
struct unit_scope {
    void *entry;
    uint32_t caller;      // the scope that it is inlined into, or UNIT_INDEX_NONE
    uint32_t function;    // the outermost of its callers, or itself
    uint32_t first_range; // for a function: its part of `inlined`
    uint32_t end_range;
};

// A namespace, type or function that has entries within it.
struct unit_container {
    void *entry;
    void *end;
    uint32_t parent;
};

struct unit_index {
    Dwarf_CU *unit;
    VEC(struct unit_scope) scopes;
    struct range_table functions; // the values are scopes
    VEC(struct range) inlined;    // callers come before what they call
    VEC(struct unit_container) containers;
    // The linker moves the code that it discards to address 0, lines and all. It ends here.
    uint64_t discarded_end;
    bool is_damaged; // then it is empty, since a part of a chain would be a wrong one
};

// `code` holds the addresses that are real. Returns NULL when memory runs out.
struct unit_index *unit_index_create(Dwarf_Die *unit, const struct range_table *code);
void unit_index_destroy(struct unit_index *index);

// The innermost scope at `address`, or UNIT_INDEX_NONE.
uint32_t unit_index_scope_at(const struct unit_index *index, uint64_t address);

// The innermost container around an entry of this unit, or UNIT_INDEX_NONE.
uint32_t unit_index_container_of(const struct unit_index *index, const Dwarf_Die *die);

static inline Dwarf_Die unit_index_die(const struct unit_index *index, void *entry) {
    return (Dwarf_Die){.addr = entry, .cu = index->unit};
}
