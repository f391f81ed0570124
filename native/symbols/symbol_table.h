// The functions of one ELF symbol table, by address. The names stay in the file.
#pragma once

#include "native/base/buffer.h"
#include "native/base/vec.h"
#include "native/modules/elf_file.h"

struct symbol {
    uint64_t address;
    uint32_t size : 30; // 0 if the assembler did not give one
    uint32_t rank : 2;  // among the aliases of an address, the lowest names it
    uint32_t name;      // offset in the string table
};

struct symbol_table {
    VEC(struct symbol) symbols;
    Elf64_Shdr strings;
};

// `section_type` is SHT_SYMTAB or SHT_DYNSYM. Returns false, with the table empty, if the file has
// no such table or memory runs out.
bool symbol_table_init(struct symbol_table *table, const struct elf_file *file,
                       uint32_t section_type);
void symbol_table_deinit(struct symbol_table *table);

// Returns the last symbol at or before `address`, which need not reach that far; or NULL.
const struct symbol *symbol_table_floor(const struct symbol_table *table, uint64_t address);

// Replaces the content of `name`. Returns false if the name is empty or cannot be read.
bool symbol_table_name(const struct symbol_table *table, const struct elf_file *file,
                       const struct symbol *symbol, struct buffer *name);
