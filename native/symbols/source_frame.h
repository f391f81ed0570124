// One function at a native address: the one that the code belongs to, or one inlined into it.
#pragma once

#include "native/base/util.h"

struct source_frame {
    const char *name;
    const char *file; // empty if unknown
    uint32_t line;    // of the instruction, or of the call of the next frame; 0 if unknown
    bool is_mangled;  // the name is one of C++ or Rust
};
