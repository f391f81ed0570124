// Finds and parses the one .eh_frame entry that covers an address, in place, through
// .eh_frame_hdr. It builds no table. Safe in signal context, which libunwind and libdw are not.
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
    uint64_t code_alignment;
    int64_t data_alignment;
    uint64_t return_register;
    uint8_t pointer_encoding;
    bool is_signal_frame;
};

enum eh_status {
    EH_FOUND,
    EH_NOT_COVERED,
    EH_MALFORMED
};

enum eh_status eh_frame_find(const struct memory *memory, uintptr_t eh_frame_hdr, uintptr_t pc,
                             struct eh_entry *entry);

// Reads a DW_EH_PE-encoded pointer. `base` is the address that the cursor's data came from.
uintptr_t eh_read_pointer(struct cursor *cursor, uint8_t encoding, uintptr_t base);
