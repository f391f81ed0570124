// The debug sections of one file, as libelf wants them, without holding them in memory.
//
// libelf would inflate every compressed section onto the heap, and before 0.189 knows no zstd. So a
// file with such sections is first copied, inflated, into an unnamed file, whose pages the kernel
// can take back.
#pragma once

#include <libelf.h>

#include "native/base/error.h"

struct debug_sections {
    Elf *elf; // NULL if closed
    int fd;
    uint64_t memory_bytes; // of a copy for which no disk had room
};

// `fd` stays the caller's. `memory_limit` bounds `memory_bytes`. The error continues a sentence.
bool debug_sections_open(struct debug_sections *sections, int fd, uint64_t memory_limit,
                         struct error *error);
void debug_sections_close(struct debug_sections *sections);

// Takes the file's pages out of the resident set. They come back when they are read.
void debug_sections_drop_pages(const struct debug_sections *sections);
