// Where a symbolizer gets its images: this process's registry, or files on disk.
#pragma once

#include "native/modules/registry.h"

struct source_image {
    const struct image *image;
    struct elf_file file; // stays the source's; `data` is NULL if it does not have the file
    uintptr_t bias;       // where the image is loaded in this process, or UINTPTR_MAX
};

struct image_source {
    void *self;
    // What it gives must stay valid until the symbolizer forgets the image.
    struct source_image (*get)(void *self, uint32_t id);
    // Optional. It is told of an image's separate debug file, which stays the caller's.
    void (*found_debug_file)(void *self, uint32_t id, const struct elf_file *file);
};

struct image_source image_source_of_registry(struct registry *registry);
