// The JFR types that we write. One table gives both the file's metadata and the encoding of values,
// so the two cannot disagree.
#pragma once

#include "native/base/buffer.h"

enum jfr_type {
    JFR_METADATA, // these two ids are fixed by the format
    JFR_CHECKPOINT,
    JFR_BOOLEAN = 4,
    JFR_FLOAT,
    JFR_INT,
    JFR_LONG,
    JFR_STRING,
    JFR_CLASS,
    JFR_THREAD,
    JFR_CLASS_LOADER,
    JFR_FRAME_TYPE,
    JFR_THREAD_STATE,
    JFR_STACK_TRACE,
    JFR_STACK_FRAME,
    JFR_METHOD,
    JFR_PACKAGE,
    JFR_SYMBOL,
    JFR_LABEL_SET,
    JFR_LABEL,
    JFR_CATEGORY,
    JFR_CONTENT_TYPE,
    JFR_TIMESTAMP,
    JFR_PERCENTAGE,
    JFR_TIMESPAN,
    JFR_DATA_AMOUNT,
    JFR_MEMORY_ADDRESS,
    JFR_EXECUTION_SAMPLE,
    JFR_ACTIVE_SETTING,
    JFR_JVM_INFORMATION,
    JFR_NATIVE_LIBRARY,
    JFR_RECORDING,
    JFR_SAMPLE_QUALITY,
    JFR_NOTE,
    JFR_ALLOCATION,
    JFR_MONITOR_ENTER,
    JFR_THREAD_PARK,
    JFR_MALLOC,
    JFR_FREE,
    JFR_NATIVE_LOCK,
    JFR_EVENT,
    JFR_SAMPLE,
    JFR_LABELS,
    JFR_NATIVE_METHOD,
    JFR_COUNTER,
    JFR_TYPE_END
};

// The type's id in a file. The `jfr` tool takes an event's id to mean one type in all chunks, so
// ours stay clear of the JDK recorder's, which jfrsync appends: those of JDK 8 to 25 are under 400
// or over 1,100.
static inline int jfr_type_id(enum jfr_type type) {
    return type >= JFR_EXECUTION_SAMPLE ? 600 + (int)type : (int)type;
}

// A field takes the member that its type calls for: `number` also for a boolean, a constant's id,
// and the length of an array.
union jfr_value {
    int64_t number;
    const char *text;
    float real;
};

#define JFR_VALUES(...)                                                                            \
    (const union jfr_value[]){__VA_ARGS__},                                                        \
        sizeof((const union jfr_value[]){__VA_ARGS__}) / sizeof(union jfr_value)

void jfr_add_number(struct buffer *out, uint64_t value);

// Appends one value for each field of `type`, and fails the buffer if that is not `count`. An
// array's elements are for the caller to append next.
void jfr_add_fields(struct buffer *out, enum jfr_type type, const union jfr_value *values,
                    size_t count);

// An event's size comes first. Append the rest between these two.
size_t jfr_begin_event(struct buffer *out, enum jfr_type type);
void jfr_end_event(struct buffer *out, size_t start);

void jfr_add_event(struct buffer *out, enum jfr_type type, const union jfr_value *values,
                   size_t count);
void jfr_add_metadata(struct buffer *out);
