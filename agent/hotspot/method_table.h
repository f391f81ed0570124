// The names and lines of the methods and stubs that samples have met, in a record table.
//
// A method is copied in by the thread that is running it, when its class cannot be unloaded. So a
// name needs no JVMTI call later, survives the class, and costs nothing for classes that are never
// sampled. Safe in signal context.
#pragma once

#include "agent/hotspot/layout.h"
#include "native/base/record_table.h"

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

// What the walker needs of a method.
struct method_view {
    uintptr_t method; // the JVM's Method *
    uint32_t id;      // in the table; 0 if that is full
    uint32_t code_size;
    uintptr_t code;
};

// Returns false if `method` is not a Method *.
bool method_table_intern(struct record_table *table, const struct layout *layout, uintptr_t method,
                         struct method_view *view);

// `name` is the address of a C string, read under the guard. Returns 0 if the table is full.
uint32_t method_table_intern_stub(struct record_table *table, uintptr_t name);

// Reserves a record of these sizes, for the caller to fill and publish. Returns 0 if it is full.
uint32_t method_table_reserve(struct record_table *table, const struct method_record *sizes);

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
