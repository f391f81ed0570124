// The machine code that stands between a caller and a traced function where there is no uprobe.
//
// It calls the function with a copy of the arguments on the stack and with all registers as they
// were, and has unwind data. It is part of the library, so no memory is writable and executable.
#pragma once

#define THUNK_COUNT 2048
#define THUNK_STUB_SIZE 16
// For the assembler: the size of a `struct thunk`, and where it has its `function`.
#define THUNK_SIZE 64
#define THUNK_FUNCTION 8

#ifndef __ASSEMBLER__
#include "native/base/util.h"

extern char thunk_code[];
extern char thunk_code_end[];

// Such a frame is the profiler's, and is left out of stacks.
static inline bool trace_thunk_holds(uintptr_t pc) {
    return pc >= (uintptr_t)thunk_code && pc < (uintptr_t)thunk_code_end;
}

// The top of the code's frame.
struct thunk_frame {
    int64_t start_ns;
    uint32_t function;
    uint32_t opening;
    uintptr_t saved[8];
    struct thunk *thunk;
    uintptr_t caller_fp;
    uintptr_t return_address;
    char arguments[];
};

// Called by the code. The first returns how many bytes of arguments to copy, a multiple of 8; or -1
// to have the function jumped to, and not timed.
long thunk_enter(struct thunk_frame *frame);
void thunk_leave(const struct thunk_frame *frame);
#endif
