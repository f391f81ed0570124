// Evaluates the DWARF expressions of call frame rules (DWARF 5, section 2.5). Safe in signal
// context.
#pragma once

#include "native/unwind/cfi.h"

// `cfa`, unless NULL, starts on the stack. Returns false for a malformed or endless expression, an
// unknown register or a failed read.
bool expression_evaluate(const struct memory *memory, const struct cfi_rule *rule,
                         const struct registers *registers, const uintptr_t *cfa,
                         uintptr_t *result);
