// Stacks of 64-bit frames in a record table, with its rules for threads and signals.
//
// A stack is stored as a chain of short pieces, each naming the piece nearer the root, so stacks
// share what they have in common. A stack that was seen before costs one look-up.
#pragma once

#include "native/base/record_table.h"

enum {
    STACK_PIECE_FRAMES = 8
};

#define STACK_CUT RECORD_ID_LIMIT

struct stack_piece {
    uint32_t parent; // 0 at the root
    uint32_t count;
    uint64_t frames[]; // root first
};

// Returns the id of the stack `parent` (0 for none) with `frames`, leaf first, on top of it. When
// the table is full, returns as much of the stack's root end as it has, or 0, with STACK_CUT added.
uint32_t stack_table_add(struct record_table *table, uint32_t parent, const uint64_t *frames,
                         size_t count);

// The leaf-most piece of a stack.
static inline const struct stack_piece *stack_table_piece(const struct record_table *table,
                                                          uint32_t id) {
    return record_table_data(table, id);
}
