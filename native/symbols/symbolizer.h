// Names native code by image and offset, which is an address in the image's own file. One thread
// at a time uses it, under the guard.
//
// Symbol tables are read in this process, at once. Inlined functions and lines, and the symbols of
// MiniDebugInfo and debuginfod, come from a helper process, which starts when it is first needed.
#pragma once

#include "native/symbols/debug_file.h"
#include "native/symbols/image_source.h"
#include "native/symbols/source_frame.h"

#define SYMBOLIZER_DEFAULT_MEMORY (UINT64_C(512) << 20)

struct symbolizer;

// Zeroed, it holds the defaults.
struct symbolizer_options {
    struct debug_folders folders; // their names must outlive the symbolizer
    bool has_no_helper;
    const char *const *spared_images; // the names of those whose DWARF is not read, up to a NULL
    uint64_t memory_limit;            // of the helper
    bool keeps_mangled_names;
};

// Valid until the next call of the symbolizer.
struct symbol_result {
    const struct image *image;
    uintptr_t bias; // where the image was loaded when first named, or UINTPTR_MAX
    // At least one. The first is the function, or `libfoo.so+0x1a2b0` for code without a name, and
    // each further one is inlined into the one before.
    const struct source_frame *frames;
    size_t count;
    bool has_symbol;
    bool is_stripped; // the code has no name, and nothing is left to ask
};

// Its functions may be NULL, and must not call the symbolizer.
struct symbolizer_listener {
    void *self;
    // Why names are lacking, as a sentence for the user.
    void (*note)(void *self, const char *text);
    // Called only for an answer that adds something to what symbolizer_name gave.
    void (*answer)(void *self, uint32_t image, uint64_t offset, const struct symbol_result *result);
};

// Returns NULL when memory runs out.
struct symbolizer *symbolizer_create(struct image_source source,
                                     const struct symbolizer_options *options,
                                     const struct symbolizer_listener *listener);
void symbolizer_destroy(struct symbolizer *symbolizer);

// Gives the one frame that symbol tables know. Returns false when memory runs out.
bool symbolizer_name(struct symbolizer *symbolizer, uint32_t image, uint64_t offset,
                     struct symbol_result *result);

// Queues a question to the helper, if that could know more.
void symbolizer_ask(struct symbolizer *symbolizer, uint32_t image, uint64_t offset);

// Sends questions and passes answers on, waiting at most `wait_ns` for those that are open.
void symbolizer_exchange(struct symbolizer *symbolizer, int64_t wait_ns);

// The number of questions so far, and how many from the first on are answered or given up.
uint64_t symbolizer_questions(const struct symbolizer *symbolizer);
uint64_t symbolizer_settled(const struct symbolizer *symbolizer);

// Gives back what is held for an image. Its open questions get no answer.
void symbolizer_forget(struct symbolizer *symbolizer, uint32_t image);

// The plain way: waits for all that can be known, and calls `found` once for each offset, in no
// particular order. Returns false when memory runs out.
typedef void symbolizer_found(void *argument, size_t index, const struct symbol_result *result);
bool symbolizer_name_all(struct symbolizer *symbolizer, uint32_t image, const uint64_t *offsets,
                         size_t count, symbolizer_found *found, void *argument);
