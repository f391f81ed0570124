// The names and lines of the methods and stubs that samples have met, in a record table.
//
// A method is copied in by the thread that is running it, when its class cannot be unloaded. So a
// name needs no JVMTI call later, survives the class, and costs nothing for classes that are never
// sampled. Safe in signal context.
#pragma once

#include "agent/hotspot/layout.h"
#include "agent/samples/java_frame.h"
#include "native/base/record_table.h"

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
