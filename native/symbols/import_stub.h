// Names the stubs of the procedure linkage table, which no symbol table lists.
#pragma once

#include "native/base/buffer.h"
#include "native/modules/elf_file.h"

// If `address` is in a stub, replaces the content of `symbol` by that of the function it leads to.
bool import_stub_target(const struct elf_file *file, uint64_t address, struct buffer *symbol);
