// Gets what can still be had of a loaded object whose file is gone or replaced. Call only where it
// cannot be unloaded.
#pragma once

#include <link.h>

#include "native/modules/elf_file.h"

// The kernel's name for the file that is mapped, without its " (deleted)".
bool salvage_path(const struct dl_phdr_info *info, char *path, size_t size);

// Opens the very file that is mapped. The kernel allows that only with privileges.
bool salvage_mapped_file(struct elf_file *file, const struct dl_phdr_info *info);

// Makes a file that holds the object's headers, its dynamic symbols and the word at
// `stamp_address`, copied from memory.
bool salvage_exports(struct elf_file *file, const struct dl_phdr_info *info,
                     uintptr_t stamp_address);
