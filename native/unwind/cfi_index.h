// A sorted table over a copy of one section of unwind data, for the few images whose entries
// .eh_frame_hdr does not lead to. It holds for any load of its image, and is immutable.
#pragma once

#include "native/modules/elf_file.h"
#include "native/modules/module_map.h"
#include "native/unwind/eh_frame.h"

// One mapping holds this, the section and the rows.
struct cfi_index {
    size_t size;
    struct eh_source source;
    uintptr_t rows;
    size_t count;
};

struct cfi_index_row {
    uintptr_t start; // of the code, in the file's own terms
    uintptr_t entry;
};

// Both return the address of an index, or 0 if the file has no usable entry for the code of
// `layout`, which describes the image as if it were loaded at 0. Not for signal context.
uintptr_t cfi_index_of_eh_frame(const struct elf_file *file, const struct module *layout);
uintptr_t cfi_index_of_debug_frame(const struct elf_file *file, const struct module *layout);

// A walk that still uses the index fails its reads.
void cfi_index_destroy(uintptr_t index);

// Finds the entry for `pc` in whichever of the module's tables has one. Safe in signal context.
enum eh_status cfi_index_find(const struct memory *memory, const struct module *module,
                              uintptr_t pc, struct eh_entry *entry);
