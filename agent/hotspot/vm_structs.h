// Reads the tables in which HotSpot describes its own structures for debuggers.
#pragma once

#include "native/base/util.h"

// One of gHotSpotVMStructs, gHotSpotVMTypes and gHotSpotVMIntConstants.
struct vm_table {
    const char *entries;
    uint64_t stride;
    uint64_t name_offset;
};

struct vm_structs {
    struct vm_table fields;
    struct vm_table types;
    struct vm_table constants;
    uint64_t field_name_offset;
    uint64_t field_is_static_offset;
    uint64_t field_offset_offset;
    uint64_t field_address_offset;
    uint64_t type_size_offset;
    uint64_t constant_value_offset;
};

// `library` is a dlopen handle of libjvm. Returns false if it has no such tables.
bool vm_structs_init(struct vm_structs *structs, void *library);

// `name` is `Type::field` for a field's offset or a static field's address, `sizeof Type` for a
// size, or `const NAME`. Returns false if this JVM has no such thing.
bool vm_structs_find(const struct vm_structs *structs, const char *name, intptr_t *value);
