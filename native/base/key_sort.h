// Sorts symbol tables, which are large and are read while a program starts, by radix.
#pragma once

#include "native/base/util.h"

// Each item is `words` 64-bit words, of which the first is its key. Items with one key keep their
// order. Returns false, with nothing changed, when memory runs out.
bool key_sort(void *items, size_t count, size_t words);
