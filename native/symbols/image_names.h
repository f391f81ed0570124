// What this process itself reads of one image: its best symbol table, and its import stubs.
#pragma once

#include "native/symbols/debug_file.h"
#include "native/symbols/image_source.h"
#include "native/symbols/symbol_table.h"

struct image_names {
    struct source_image source;
    struct elf_file debug_file; // `data` is NULL if none is needed or found
    struct symbol_table table;
    bool is_table_in_debug_file;
    bool has_only_exports;
};

enum name_origin {
    NAME_OF_PLAIN_SYMBOL,
    NAME_OF_MANGLED_SYMBOL,
    NAME_MADE_UP // `libfoo.so+0x1a2b0`
};

// A debug file is looked for if symbols are lacking, or DWARF that is wanted. `stale` is as for
// debug_file_open.
void image_names_init(struct image_names *names, const struct source_image *source,
                      const struct debug_folders *folders, bool wants_dwarf, struct buffer *stale);
void image_names_deinit(struct image_names *names);

// Whether we have the image's file, and it has not been overwritten since it was loaded.
bool image_names_has_file(const struct image_names *names);

// Appends the name of the function at `offset`.
enum name_origin image_names_add(const struct image_names *names, uint64_t offset,
                                 bool keeps_mangled_names, struct buffer *name);
