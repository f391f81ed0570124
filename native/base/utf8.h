// Turns bytes from anywhere into valid UTF-8.
#pragma once

#include "native/base/buffer.h"

// Appends `text`. The JVM's modified UTF-8 (surrogate pairs of three bytes each) becomes standard
// UTF-8. NUL and each byte that is no part of a valid sequence become U+FFFD.
void utf8_add_valid(struct buffer *out, const char *text, size_t size);
