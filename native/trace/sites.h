// Finds where to probe a function so as to see each call begin and end. Call under the guard.
//
// A call is known by the stack pointer at its entry, which is the same at its return. A tail call
// within the file is followed: the returns of its target then end the call too.
#pragma once

#include "native/base/error.h"
#include "native/trace/functions.h"

// One instruction may have several.
enum site_role {
    SITE_ENTRY = 1,
    SITE_ARRIVAL = 2, // where a SITE_JUMP leads; whoever else comes by is in no call of ours
    SITE_JUMP = 4,    // the call goes on at a SITE_ARRIVAL
    SITE_RETURN = 8,  // or a jump that cannot be followed
    SITE_OPEN = 16,   // the entry of a pair's first function
    SITE_CLOSE = 32,  // and that of its second
};

struct site {
    uint64_t address; // in the file's own terms
    uint32_t function;
    uint32_t roles;
    // For a conditional jump, bit i is set if it is not taken with the flags i; see SITE_FLAG_BITS.
    uint32_t not_taken;
};

// Where the processor keeps the flags that make up such an index, lowest first.
#define SITE_FLAG_BITS 0, 2, 6, 7, 11

typedef VEC(struct site) site_list;

struct site_file {
    const struct elf_file *file;
    // Optional: the memory of a process that has loaded the file at `bias`, and relocated it.
    bool is_loaded;
    const struct memory *memory;
    uintptr_t bias;
};

// Adds the sites of `function` under the number `id`, merged with those that `id` has already.
// `leaves` is set if a call may end at a jump that cannot be followed. On failure nothing is added,
// and `error` holds the end of a sentence that begins "because".
bool sites_find(site_list *sites, const struct site_file *file,
                const struct found_function *function, uint32_t id, bool *leaves,
                struct error *error);
