// Finds the very file that this process has mapped at an address. A uprobe belongs to an inode, and
// the name that a library was loaded by may be gone, or lead to another file.
#pragma once

#include <limits.h>

#include "native/modules/elf_file.h"

struct mapped_file {
    char path[PATH_MAX]; // good while the mapping stays
    uint64_t device;
    uint64_t inode;
};

bool mapped_file_find(struct mapped_file *file, uintptr_t address);

// Maps it so that its code is as on disk. The kernel puts the breakpoints of uprobes into every
// private mapping of a file, and those of another tracer or an earlier recording may be there.
bool mapped_file_open(const struct mapped_file *file, struct elf_file *elf);
