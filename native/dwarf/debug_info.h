// Inlined functions and source lines by address, from one file's DWARF, through libdw. For one
// thread. libdw may crash on a damaged file, so only the helper process uses this.
#pragma once

#include "native/base/error.h"
#include "native/symbols/debug_file.h"
#include "native/symbols/source_frame.h"

struct debug_info;

struct debug_info_options {
    const struct debug_folders *folders; // where the shared file of dwz may be
    uint64_t memory_limit;               // for inflated sections that no disk has room for
    bool keeps_mangled_names;
    void (*out_of_memory)(void); // must not return
};

// `fd` stays the caller's, and `path` is its name. The error continues a sentence.
struct debug_info *debug_info_create(int fd, const char *path,
                                     const struct debug_info_options *options, struct error *error);
void debug_info_destroy(struct debug_info *info);

// Equal for addresses of one unit. Look these up together, since a unit is read as a whole.
uint32_t debug_info_unit_of(const struct debug_info *info, uint64_t address);

// The frames, outermost first, are valid until the next call. There are none for unknown code.
// Only the outermost may have an empty name.
size_t debug_info_find(struct debug_info *info, uint64_t address,
                       const struct source_frame **frames);

// Why look-ups so far have lacked something, to continue a sentence; or NULL.
const char *debug_info_problem(const struct debug_info *info);

// What it holds in memory whatever is released.
uint64_t debug_info_fixed_bytes(const struct debug_info *info);

// Two ways to give memory back: the first is cheap to recover from.
void debug_info_drop_pages(struct debug_info *info);
void debug_info_drop_units(struct debug_info *info);
