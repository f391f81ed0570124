// Reads the dynamic section of a loaded object. Call only where it cannot be unloaded.
#pragma once

#include <link.h>

#include "native/base/util.h"

// The segment of this type, or NULL.
const Elf64_Phdr *dynamic_find_segment(const struct dl_phdr_info *info, uint32_t type);

// The loaded segment that holds `address`, or NULL.
const Elf64_Phdr *dynamic_segment_at(const struct dl_phdr_info *info, uintptr_t address);

// Both give 0 for a tag that is absent.
uintptr_t dynamic_value(const struct dl_phdr_info *info, int64_t tag);
const void *dynamic_pointer(const struct dl_phdr_info *info, int64_t tag);

// The length of the dynamic symbol table, which only its hash table tells.
size_t dynamic_symbol_count(const struct dl_phdr_info *info);
