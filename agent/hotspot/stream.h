// Reads HotSpot's compressed integers (UNSIGNED5), under the guard. Safe in signal context.
#pragma once

#include "native/base/guard.h"

struct stream {
    uintptr_t address;
    uint8_t bias;
};

static inline uint8_t stream_byte(struct stream *stream) {
    return (uint8_t)guard_small(stream->address++, 1);
}

static inline uint32_t stream_unsigned(struct stream *stream) {
    enum {
        FIRST_CONTINUING_BYTE = 192,
        LONGEST = 5
    };
    uint32_t value = 0;
    for (unsigned i = 0; i < LONGEST; i++) {
        uint8_t byte = stream_byte(stream);
        value += (uint32_t)(byte - stream->bias) << 6 * i;
        if (byte < FIRST_CONTINUING_BYTE)
            break;
    }
    return value;
}

// The result is two's complement.
static inline uint32_t stream_signed(struct stream *stream) {
    uint32_t value = stream_unsigned(stream);
    return value >> 1 ^ -(value & 1);
}
