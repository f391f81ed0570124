// Zeroed memory straight from the kernel, for what signal handlers fill. A page costs nothing
// until it is touched, so tables are reserved at their cap and never move.
#pragma once

#include <sys/mman.h>

#include "native/base/util.h"

// Returns NULL on failure.
static inline void *pages_reserve(size_t size) {
    void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (pages == MAP_FAILED)
        return NULL;
    madvise(pages, size, MADV_NOHUGEPAGE); // or the first touch would cost 2 MB
    return pages;
}

static inline void pages_release(void *pages, size_t size) {
    if (pages)
        munmap(pages, size);
}
