// Copies compressed data from one file to another in bounded memory.
#pragma once

#include "native/base/util.h"

enum compression {
    COMPRESSION_NONE,
    COMPRESSION_ZLIB,
    COMPRESSION_ZSTD,
    COMPRESSION_XZ
};

struct inflation {
    enum compression compression;
    uint64_t offset; // of the data in its file
    uint64_t size;
    uint64_t inflated_limit;
};

// Writes at the position of `to`, and returns how much. Returns -1 if the data is damaged or
// exceeds the limit, with errno 0, or if a file fails.
int64_t inflate_copy(int from, int to, const struct inflation *inflation);
