// Finds the functions that patterns fit in an ELF file's symbols. Call under the guard.
#pragma once

#include "native/base/vec.h"
#include "native/symbols/debug_file.h"
#include "native/trace/patterns.h"

struct found_function {
    uint64_t address; // in the file's own terms
    uint64_t size;
    uint64_t cold_address; // of the part that the compiler has split off, or 0
    uint32_t pattern;      // the first that fits
    bool is_indirect;      // the code there only chooses among implementations
    bool is_method;        // its symbol is that of a JNI method
    bool is_probed;        // the caller's to set
    char *name;
};

typedef VEC(struct found_function) found_functions;

// Fills an empty list, by address and with one name for each. `section_type` is SHT_SYMTAB or
// SHT_DYNSYM. Returns false if the file has no such table.
bool functions_find(found_functions *found, const struct elf_file *file, uint32_t section_type,
                    const struct trace_pattern *patterns, size_t pattern_count);
// The same from the image's best table: its own, its debug file's, or its exports.
void functions_search(found_functions *found, const struct image *image,
                      const struct debug_folders *folders, const struct trace_pattern *patterns,
                      size_t pattern_count);
void functions_deinit(found_functions *found);

// NULL if none starts there.
struct found_function *functions_at(const found_functions *found, uint64_t address);

// The address of the function that the file exports as `symbol`, and not weakly; or 0.
uint64_t functions_find_export(const struct elf_file *file, const char *symbol);
