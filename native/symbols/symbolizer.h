// Names native code by image and offset. One thread uses it, under the guard.
#pragma once

#include "native/modules/registry.h"
#include "native/symbols/debug_file.h"

struct symbolizer;

struct symbol_result {
    const struct image *image;
    const char *name; // valid until the next call; `libfoo.so+0x1a2b0` for code without a symbol
    bool is_mangled;  // it was C++ or Rust
    uintptr_t bias;   // where the image was loaded when first named, or UINTPTR_MAX
    const char *stale_debug_file; // one that this call refused for the image, or NULL
};

// `folders` must outlive it. Returns NULL when memory runs out.
struct symbolizer *symbolizer_create(struct registry *registry,
                                     const struct debug_folders *folders);
void symbolizer_destroy(struct symbolizer *symbolizer);

// Returns false when memory runs out.
bool symbolizer_name(struct symbolizer *symbolizer, uint32_t image, uint64_t offset,
                     struct symbol_result *result);

// Call this between batches of samples: it gives back what unloaded libraries still hold.
void symbolizer_release_unloaded(struct symbolizer *symbolizer);
