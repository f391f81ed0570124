// Images that are files on disk, to name the code of another process or of a saved profile. A
// zeroed set is empty. For one thread.
//
//     uint32_t id = image_files_add(&files, path, NULL, &error);
//     symbolizer = symbolizer_create(image_files_source(&files), &options, &listener);
//     symbolizer_name_all(symbolizer, id, offsets, count, on_result, argument);
#pragma once

#include "native/base/error.h"
#include "native/base/vec.h"
#include "native/symbols/image_source.h"

struct image_files {
    VEC(struct image *) images;
};

// Call it after the symbolizer is destroyed.
void image_files_deinit(struct image_files *files);

// Returns the image's id, or 0. `path` may be a library, a program or a debug file. It is refused
// unless it has the build-id `expected_id`, in hex, where that is neither NULL nor empty.
uint32_t image_files_add(struct image_files *files, const char *path, const char *expected_id,
                         struct error *error);

struct image_source image_files_source(struct image_files *files);
