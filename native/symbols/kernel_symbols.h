// The kernel's functions, from a file in the format of /proc/kallsyms. For one thread.
//
// There can be over 100,000, so they are packed. On x86-64 all of the kernel's code is in the last
// 4 GB, and a name mostly starts as the one before it does.
#pragma once

#include "native/base/util.h"

struct kernel_symbols {
    // The address's low half, over 28 bits for where a run of names starts and 4 for the place in
    // it. Those are 0 for a symbol that only ends the function before it.
    uint64_t *symbols;
    size_t count;
    size_t first_count; // these came in order; the rest, those of modules, are sorted apart
    uint8_t *names;     // each is the lengths of its shared and its own part, and then the latter
    size_t names_size;
    char found[UINT8_MAX + 1];
};

// The table is left empty if the file cannot be read, or hides its addresses.
void kernel_symbols_init(struct kernel_symbols *table, const char *path);
void kernel_symbols_deinit(struct kernel_symbols *table);

// Returns NULL for an address in no known function. The name lasts until the next call.
const char *kernel_symbols_find(struct kernel_symbols *table, uint64_t address);
