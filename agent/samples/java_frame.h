// A Java frame as a sample stores it, and the record that names its method. Safe in signal context.
#pragma once

#include "native/base/util.h"

enum java_tier {
    TIER_INTERPRETED,
    TIER_C1,
    TIER_C2, // also the wrappers of native methods
    TIER_INLINED,
    TIER_UNKNOWN, // AsyncGetCallTrace does not tell
    TIER_STUB,
};

struct java_frame {
    uint32_t method; // in the method table; 0 if that is full
    int32_t bci;     // -1 if unknown
    enum java_tier tier;
};

struct method_line {
    uint16_t bci;
    uint16_t line;
};

// A stub has a name and nothing else.
struct method_record {
    uint16_t class_size;
    uint16_t name_size;
    uint16_t signature_size;
    uint16_t modifiers;
    uint32_t line_count;
    struct method_line lines[]; // and then the three texts, in modified UTF-8, unterminated
};

// Returns 0 if the line is not known.
uint32_t method_record_line(const struct method_record *record, int32_t bci);

static inline char *method_record_class(const struct method_record *record) {
    return (char *)(record->lines + record->line_count);
}

static inline char *method_record_name(const struct method_record *record) {
    return method_record_class(record) + record->class_size;
}

static inline char *method_record_signature(const struct method_record *record) {
    return method_record_name(record) + record->name_size;
}
