// Reads the fields of a protobuf message.
#pragma once

#include "agent/formats/pprof.h"
#include "native/base/cursor.h"

struct protobuf_field {
    uint64_t number;
    enum pprof_wire_type wire_type;
    uint64_t value;
    struct cursor bytes; // of a number too, so that it can be read like a packed list of one
};

// Returns false at the end, and also sets `failed` if the message is damaged.
static inline bool protobuf_next(struct cursor *message, struct protobuf_field *field) {
    if (cursor_left(message) == 0 || message->failed)
        return false;
    uint64_t tag = cursor_uleb(message);
    *field = (struct protobuf_field){tag >> 3, (enum pprof_wire_type)(tag & 7)};
    size_t start = message->at;
    if (field->wire_type == WIRE_NUMBER) {
        field->value = cursor_uleb(message);
    } else if (field->wire_type == WIRE_BYTES) {
        uint64_t size = cursor_uleb(message);
        start = message->at;
        cursor_take(message, size);
    } else if (field->wire_type == WIRE_64_BITS || field->wire_type == WIRE_32_BITS) {
        cursor_take(message, field->wire_type == WIRE_64_BITS ? 8 : 4);
    } else {
        message->failed = true;
    }
    message->failed |= field->number == 0;
    field->bytes = cursor_of(message->data + start, message->at - start);
    return !message->failed;
}

// A message's numbers, by field; 0 for those that it lacks.
struct protobuf_numbers {
    uint64_t of[8];
    bool failed;
};

static inline struct protobuf_numbers protobuf_numbers(struct cursor message) {
    struct protobuf_numbers numbers = {0};
    for (struct protobuf_field field; protobuf_next(&message, &field);)
        if (field.number < ARRAY_LEN(numbers.of))
            numbers.of[field.number] = field.value;
    numbers.failed = message.failed;
    return numbers;
}
