// Runs an entry's call frame program up to one address (DWARF 5, section 6.4). Safe in signal
// context; it needs about 6 KB of stack.
#pragma once

#include "native/unwind/eh_frame.h"
#include "native/unwind/x86_64/registers.h"

enum cfi_rule_kind {
    CFI_SAME,
    CFI_UNDEFINED,
    CFI_AT_OFFSET,     // saved at CFA + operand
    CFI_IS_OFFSET,     // is CFA + operand
    CFI_REGISTER,      // is register `source` + operand
    CFI_AT_EXPRESSION, // saved where the `size` bytes of expression at `operand` say
    CFI_IS_EXPRESSION,
};

struct cfi_rule {
    uint8_t kind;
    uint8_t source;
    uint16_t size;
    int64_t operand;
};

struct cfi_row {
    struct cfi_rule cfa; // CFI_REGISTER or CFI_IS_EXPRESSION
    struct cfi_rule registers[REGISTER_COUNT];
};

// The rule for the return address is that of REGISTER_PC, whichever column the entry keeps it in.
// Returns false if the program is malformed, or nests its saved states too deeply.
bool cfi_row_at(const struct memory *memory, const struct eh_entry *entry, uintptr_t pc,
                struct cfi_row *row);
