// Finds the very file that this process has mapped at an address. A uprobe belongs to an inode, and
// the name that a library was loaded by may be gone, or lead to another file.
#pragma once

#include <limits.h>

#include "native/base/util.h"

struct mapped_file {
    char path[PATH_MAX]; // good while the mapping stays
    uint64_t device;
    uint64_t inode;
};

bool mapped_file_find(struct mapped_file *file, uintptr_t address);
