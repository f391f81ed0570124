// Where a parser or the unwinder reads from: this process, a file or a test's array.
#pragma once

#include "native/base/guard.h"

// Embed this in a reader's own struct. A NULL `struct memory *` is this process, read under guard.
struct memory {
    bool (*read)(const struct memory *self, void *to, uintptr_t from, size_t size);
};

static inline bool memory_read(const struct memory *memory, void *to, uintptr_t from, size_t size) {
    return memory ? memory->read(memory, to, from, size) : guard_copy(to, from, size);
}

static inline bool memory_read_word(const struct memory *memory, uintptr_t from, uintptr_t *value) {
    return memory ? memory->read(memory, value, from, sizeof *value) : guard_read_word(from, value);
}
