// A frame as the signal handler stores it: one word, which holds no pointer and means the same
// after its code is unloaded.
#pragma once

#include "agent/samples/java_frame.h"

// Why frames are missing, and the marker that says so.
// clang-format off
#define GAPS(X) \
    X(GAP_TRUNCATED, "[truncated]") \
    X(GAP_JAVA_ONLY, "[java only]") \
    X(GAP_FROZEN, "[broken: frozen frames]") \
    X(GAP_UNKNOWN_CODE, "[broken: unknown code]") \
    X(GAP_NO_UNWIND_DATA, "[broken: no unwind data]") \
    X(GAP_BAD_UNWIND_DATA, "[broken: bad unwind data]") \
    X(GAP_LOST_REGISTER, "[broken: lost register]") \
    X(GAP_BAD_STACK, "[broken: bad stack]") \
    X(GAP_BAD_JAVA_FRAME, "[broken: bad java frame]") \
    X(GAP_UNKNOWN_FRAME_SIZE, "[broken: unknown frame size]") \
    X(GAP_DEOPTIMIZING, "[broken: deoptimizing]") \
    X(GAP_ASGCT_FAILED, "[broken: asgct failed]") \
    X(GAP_UNNAMED_METHOD, "[broken: unnamed method]") \
    X(GAP_UNSAMPLED, "[unsampled]") \
    X(GAP_SIGNAL_BLOCKED, "[signal blocked]") \
    X(GAP_NO_SCRATCH, "[lost: too many at once]") \
    X(GAP_RING_FULL, "[lost: queue full]") \
    X(GAP_MEMORY_LIMIT, "[lost: memory limit]") \
    X(GAP_TABLE_FULL, "[lost: stack table full]")
// clang-format on

enum gap {
#define X(name, marker) name,
    GAPS(X)
#undef X
    GAP_COUNT
};

// The top four bits. A kernel frame is its address, which has them all set.
enum raw_kind {
    RAW_NATIVE = 1, // 20 bits of image, 40 of offset
    RAW_JAVA,       // 8 bits of tier, 32 of method, 20 of bci plus one
    RAW_GAP,
    RAW_DETAIL, // a text in the store
    RAW_KERNEL = 15
};

static inline enum raw_kind raw_frame_kind(uint64_t frame) {
    return (enum raw_kind)(frame >> 60);
}

static inline uint64_t raw_frame_of_gap(enum gap gap) {
    return (uint64_t)RAW_GAP << 60 | gap;
}

static inline enum gap raw_frame_gap(uint64_t frame) {
    return (enum gap)(uint32_t)frame;
}

static inline uint64_t raw_frame_of_detail(uint32_t text) {
    return text ? (uint64_t)RAW_DETAIL << 60 | text : raw_frame_of_gap(GAP_MEMORY_LIMIT);
}

static inline uint64_t raw_frame_of_native(uint32_t image, uint64_t offset) {
    return (uint64_t)RAW_NATIVE << 60 | (uint64_t)image << 40 |
           (offset & ((UINT64_C(1) << 40) - 1));
}

static inline uint32_t raw_frame_image(uint64_t frame) {
    return frame >> 40 & 0xfffff;
}

static inline uint64_t raw_frame_offset(uint64_t frame) {
    return frame & ((UINT64_C(1) << 40) - 1);
}

static inline uint64_t raw_frame_of_java(struct java_frame java) {
    if (!java.method)
        return raw_frame_of_gap(GAP_UNNAMED_METHOD);
    return (uint64_t)RAW_JAVA << 60 | (uint64_t)java.tier << 52 | (uint64_t)java.method << 20 |
           ((uint32_t)(java.bci + 1) & 0xfffff);
}

static inline struct java_frame raw_frame_java(uint64_t frame) {
    return (struct java_frame){(uint32_t)(frame >> 20), (int32_t)(frame & 0xfffff) - 1,
                               (enum java_tier)(frame >> 52 & 0xff)};
}

static inline bool raw_frame_is_method(uint64_t frame) {
    return raw_frame_kind(frame) == RAW_JAVA && raw_frame_java(frame).tier != TIER_STUB;
}
