// The kernel's functions, from a file in the format of /proc/kallsyms. For one thread.
#pragma once

#include "native/base/buffer.h"
#include "native/base/vec.h"

struct kernel_symbol {
    uint64_t address;
    uint32_t name; // offset in `names`; 0 for a symbol that only ends the function before it
};

struct kernel_symbols {
    VEC(struct kernel_symbol) symbols;
    struct buffer names;
};

// The table is left empty if the file cannot be read, or hides its addresses.
void kernel_symbols_init(struct kernel_symbols *table, const char *path);
void kernel_symbols_deinit(struct kernel_symbols *table);

// Returns NULL for an address in no known function.
const char *kernel_symbols_find(const struct kernel_symbols *table, uint64_t address);
