// Names the stubs of the procedure linkage table, which no symbol table lists.
#pragma once

#include "native/symbols/symbol_table.h"

// If `address` is in a stub, replaces the content of `symbol` by that of the function it leads to.
bool import_stub_target(const struct elf_file *file, uint64_t address, struct buffer *symbol);

// If `address` is in the stub of one of the file's own indirect functions, such as the C library's
// memcpy, returns the address of that function's symbol; or else 0.
uint64_t import_stub_own_target(const struct elf_file *file, uint64_t address);

// Where a function leads that is nothing but a jump; or 0.
uint64_t import_stub_jump_target(const struct elf_file *file, const struct symbol *function);
