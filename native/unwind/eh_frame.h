// Parses entries of .eh_frame and .debug_frame, and finds the one that covers an address, in place,
// through .eh_frame_hdr. Safe in signal context, which libunwind and libdw are not.
#pragma once

#include "native/base/cursor.h"
#include "native/base/memory.h"

struct eh_range {
    uintptr_t start;
    uintptr_t end;
};

// A frame description entry, with what it inherits from its common information entry.
struct eh_entry {
    struct eh_range code;
    struct eh_range initial_program; // the CIE's
    struct eh_range program;
    uintptr_t code_shift; // to add to an address in a program
    uint64_t code_alignment;
    int64_t data_alignment;
    uint64_t return_register;
    uint8_t pointer_encoding;
    bool is_signal_frame;
};

// Where entries come from. All is zero for a loaded .eh_frame.
struct eh_source {
    uintptr_t debug_frame;  // where the section starts, if it is .debug_frame
    uintptr_t displacement; // for a copy: the section's address in its file, minus the copy's
    uintptr_t bias;         // for a copy: that of the module
};

enum eh_status {
    EH_FOUND,
    EH_NOT_COVERED,
    EH_MALFORMED
};

enum eh_status eh_frame_find(const struct memory *memory, uintptr_t eh_frame_hdr, uintptr_t pc,
                             struct eh_entry *entry);

// Whether the header has a table that eh_frame_find can search.
bool eh_frame_has_table(const struct memory *memory, uintptr_t eh_frame_hdr);

// Returns false for a common information entry, and for one that is malformed.
bool eh_frame_parse(const struct memory *memory, const struct eh_source *source, uintptr_t address,
                    struct eh_entry *entry);

// The same, for the entry that a table gives for `pc`.
enum eh_status eh_frame_entry_for(const struct memory *memory, const struct eh_source *source,
                                  uintptr_t address, uintptr_t pc, struct eh_entry *entry);

// Where the entry after the one at `address` starts; 0 if that cannot be read.
uintptr_t eh_frame_next(const struct memory *memory, uintptr_t address);

// Reads a DW_EH_PE-encoded pointer. `base` is the address that the cursor's data came from.
uintptr_t eh_read_pointer(struct cursor *cursor, uint8_t encoding, uintptr_t base);
