// Where a function was called from, for a walk by another thread while the call lasts.
#pragma once

#include "native/unwind/x86_64/registers.h"

// Pass __builtin_frame_address(0), which gives its function a frame pointer.
static inline void caller_registers(struct registers *registers, const void *frame) {
    const uintptr_t *words = frame;
    registers_return_to(registers, words[1], (uintptr_t)(words + 2), words[0]);
}
