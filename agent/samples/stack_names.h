// Turns stored stacks into the profile's named ones, each piece once. For one thread at a time,
// under the guard.
#pragma once

#include "agent/samples/frame_names.h"

// Set the first three members, which stay the caller's, and zero the rest.
struct stack_names {
    struct profile *profile;
    const struct record_table *stacks;
    struct frame_names *frames;

    struct idmap ids; // by piece
    VEC(uint32_t) pieces;
};

void stack_names_deinit(struct stack_names *names);

// Asks for the names of the stack's frames. Returns true if the stack has been named before.
bool stack_names_ask(struct stack_names *names, uint32_t stored);
bool stack_names_has(const struct stack_names *names, uint32_t stored);

// Returns the profile's stack, or 0 when memory runs out. It is remembered if it `is_final`: no
// better names are to come.
uint32_t stack_names_get(struct stack_names *names, uint32_t stored, bool is_final);
