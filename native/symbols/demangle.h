// Turns a linker's symbol into the name that a programmer wrote, through libiberty.
#pragma once

#include "native/base/buffer.h"

// Appends the name without parameters, return type, Rust hash, symbol version or a compiler's
// suffix such as `.isra.0`. Returns whether the symbol was a mangled C++ or Rust one.
bool demangle_add(struct buffer *out, const char *symbol);
