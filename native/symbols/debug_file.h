// Finds the separate debug file of a stripped image, by its build-id or its .gnu_debuglink.
#pragma once

#include "native/modules/image.h"

// Searched before /usr/lib/debug and the image's own folder.
struct debug_folders {
    const char *items[8];
    size_t count;
};

// `stripped` is the image's own file, or empty. A file is taken only if its build-id, or for an
// image without one its checksum, shows that it is from the same build, and it has something
// that `stripped` lacks. `stale` receives the path of one that was refused, if no other is taken.
bool debug_file_open(struct elf_file *debug, const struct image *image,
                     const struct elf_file *stripped, const struct debug_folders *folders,
                     struct buffer *stale);

// Returns a descriptor of the file in which dwz put what the debug file at `path` shares with
// others, or -1. `link` and `id` are from its .gnu_debugaltlink.
int debug_file_open_shared(const char *path, const char *link, const struct elf_build_id *id,
                           const struct debug_folders *folders);

bool debug_file_has_build_id(int fd, const struct elf_build_id *id);
bool debug_file_has_section(const struct elf_file *file, const char *name); // with content
bool debug_file_has_dwarf(const struct elf_file *file);

// Whether a section of this name is read for inlined functions and lines.
bool debug_file_needs_section(const char *name);

// Whether the user has set debuginfod up.
bool debug_file_has_servers(void);
