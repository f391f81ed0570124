// The code that is loaded now, by address.
//
// One writer at a time replaces the whole list. Any thread may look up, in signal context too,
// even one that has interrupted the writer. A zeroed map is empty.
#pragma once

#include <stdatomic.h>

#include "native/base/memory.h"

enum {
    MODULE_MAP_CAPACITY = 1 << 15
};

// One load of an image.
struct module {
    uintptr_t start; // of the executable segments
    uintptr_t end;
    uintptr_t bias;           // address minus the file's own address
    uintptr_t eh_frame_hdr;   // 0 if there is none
    uintptr_t eh_frame_index; // see cfi_index.h; most modules have neither
    uintptr_t debug_frame_index;
    // A word that another library, loaded at this address behind our back, would not have.
    uintptr_t stamp_address;
    uintptr_t stamp;
    uint32_t image;
};

struct module_map {
    _Atomic uint64_t version; // its low bit picks the list that readers use
    struct {
        size_t count;
        struct module modules[MODULE_MAP_CAPACITY];
    } lists[2];
};

// Returns room for the next list, to be filled in address order and then published.
struct module *module_map_draft(struct module_map *map);
void module_map_publish(struct module_map *map, size_t count);

// Copies out the module that holds `pc`, after checking that it is still what `memory` has there.
bool module_map_find(const struct module_map *map, const struct memory *memory, uintptr_t pc,
                     struct module *module);
