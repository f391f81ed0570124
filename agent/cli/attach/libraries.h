// The files of a target's libraries, and their debug files, as we can read them from outside.
#pragma once

#include "agent/cli/attach/target_files.h"
#include "native/symbols/debug_file.h"

// Root can also open one that was deleted. Returns false with `file` empty.
bool libraries_open(struct elf_file *file, const struct target *target,
                    const struct target_library *library);

// Searches as debug_file_open does, with the library's own folder taken to be under `root`. Appends
// the real path of what it finds to `path`.
bool libraries_open_debug_file(struct elf_file *debug, const char *root,
                               const struct target_library *library, const struct elf_file *file,
                               const struct debug_folders *folders, struct buffer *path,
                               struct buffer *stale);

// Opens the target's folder for debug files from outside. `folder` must be zeroed.
bool libraries_open_debug_folder(struct target_folder *folder, const struct target *target,
                                 struct error *error);

// Copies into it those files of `folders` that belong to the libraries which are loaded now.
bool libraries_carry_debug_files(const struct target_folder *folder, const struct target *target,
                                 const struct debug_folders *folders, size_t *count,
                                 struct error *error);
