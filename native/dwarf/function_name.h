// What to call a function, or an inlined call of one, given its DWARF entry.
#pragma once

#include "native/base/buffer.h"
#include "native/dwarf/unit_cache.h"

// The linkage name, or else the bare one; NULL if it has neither.
const char *function_name_raw(Dwarf_Die *die);

// Appends the demangled linkage name, or else the name with its namespaces and classes. Returns
// whether it is such a name, of C++ or Rust.
bool function_name_add(struct buffer *out, Dwarf_Die *die, struct unit_cache *units);
