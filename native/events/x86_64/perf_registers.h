// The user registers that a perf sample must carry for a walk.
#pragma once

#include <asm/perf_regs.h>

#include "native/base/cursor.h"
#include "native/unwind/x86_64/registers.h"

// rax to rip, and r8 to r15.
#define PERF_REGISTERS_MASK (UINT64_C(0x1ff) | UINT64_C(0xff) << PERF_REG_X86_R8)

static inline void perf_registers_read(struct cursor *cursor, struct registers *registers) {
    static const uint8_t first[] = {REGISTER_RAX, REGISTER_RBX, REGISTER_RCX,
                                    REGISTER_RDX, REGISTER_RSI, REGISTER_RDI,
                                    REGISTER_FP,  REGISTER_SP,  REGISTER_PC};
    *registers = (struct registers){.interrupted = true};
    for (unsigned i = 0; i < REGISTER_COUNT; i++)
        registers_set(registers, i < ARRAY_LEN(first) ? first[i] : i - 1,
                      cursor_unsigned(cursor, 8));
}
