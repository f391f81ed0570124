// What the helper process reads of one image: DWARF, and the symbols that its client cannot get.
#pragma once

#include <sys/stat.h>

#include "native/base/vec.h"
#include "native/dwarf/debug_info.h"
#include "native/symbols/helper_protocol.h"
#include "native/symbols/symbol_table.h"

struct helper_image {
    uint32_t id;
    struct debug_info *info; // or NULL
    struct error problem;
    bool keeps_mangled_names;

    int fd;             // or -1
    struct stat status; // when it was opened
    struct elf_file symbol_file;
    struct symbol_table symbols;
    struct buffer name;
    VEC(struct source_frame) frames;
};

// It takes over `fd`, which may be -1. What cannot be read becomes its problem.
void helper_image_init(struct helper_image *image, const struct helper_request *request, int fd,
                       struct debug_info_options options);
void helper_image_deinit(struct helper_image *image);

// As debug_info_find.
size_t helper_image_find(struct helper_image *image, uint64_t offset,
                         const struct source_frame **frames);

// Stops reading a file that has been written to, and returns whether it was.
bool helper_image_drop_if_changed(struct helper_image *image);

// Why something is lacking, to continue a sentence; or an empty string.
const char *helper_image_problem(const struct helper_image *image);
