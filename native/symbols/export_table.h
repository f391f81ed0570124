// Finds a file's dynamic symbols as the loader does, for a file whose section headers are cut off.
#pragma once

#include "native/modules/elf_file.h"

// Fills in the offset and size of the symbols, and of their names.
bool export_table_find(const struct elf_file *file, Elf64_Shdr *symbols, Elf64_Shdr *strings);
