// Finds the separate debug file of a stripped image, by its build-id or its .gnu_debuglink.
#pragma once

#include "native/modules/image.h"

// Searched before /usr/lib/debug and the image's own folder.
struct debug_folders {
    const char *items[8];
    size_t count;
};

// `stripped` is the image's own file, or empty. A file is taken only if its build-id, or for an
// image without one its checksum, shows that it is from the same build. `stale` receives the path
// of one that was refused, if no other is taken.
bool debug_file_open(struct elf_file *debug, const struct image *image,
                     const struct elf_file *stripped, const struct debug_folders *folders,
                     struct buffer *stale);
