// A library or program as a file, whatever address it is loaded at. A sample names native code by
// image and offset, so its meaning survives an unload.
#pragma once

#include <link.h>

#include "native/base/buffer.h"
#include "native/modules/elf_file.h"
#include "native/modules/module_map.h"

// Immutable but for the members from `file` on, which the registry changes under its lock.
struct image {
    char *path;
    char *name; // the file's name, without a temp file's random part
    struct elf_build_id build_id;
    struct module layout;     // as if loaded at 0
    struct elf_file file;     // `data` is NULL if we do not hold it
    uintptr_t eh_frame_index; // held as long as the file
    uintptr_t debug_frame_index;
    unsigned unloaded_rounds;
};

// Describes a loaded object, leaving `module->image` zero. Returns false if it has no code. Call
// these three only where it cannot be unloaded.
bool image_inspect(const struct dl_phdr_info *info, struct module *module, struct elf_build_id *id);

// Equal for two loads of the same file.
uint64_t image_identity(const struct dl_phdr_info *info, const struct module *module,
                        const struct elf_build_id *id);

// Maps the object's file, and indexes the unwind data that needs it. If the file is gone, or is no
// longer what was loaded, salvages what it can.
void image_hold_file(struct image *image, const struct dl_phdr_info *info);
void image_release_file(struct image *image);

struct image *image_create(const struct dl_phdr_info *info, const struct module *module,
                           const struct elf_build_id *id);

// Where the function at `offset` starts, by the unwind data that is indexed; `offset` itself if
// there is none. For the thread that names frames.
uint64_t image_indexed_start(const struct image *image, uint64_t offset);

// Appends the last part of `path`, without the long numbers and UUIDs of temp files.
void image_add_stable_name(struct buffer *out, const char *path);
