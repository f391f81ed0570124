// Sorts symbol tables, whose sorting by qsort would take longer than a JVM's start.
#pragma once

#include "native/base/util.h"

// Each item is `words` 64-bit words, of which the first is its key. Items with one key keep their
// order. Returns false, with nothing changed, when memory runs out.
bool key_sort(void *items, size_t count, size_t words);
