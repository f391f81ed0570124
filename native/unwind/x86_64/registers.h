// The state of one frame: what is known of the x86-64 registers. Safe in signal context.
#pragma once

#include <ucontext.h>

#include "native/base/util.h"

// DWARF's numbers.
enum {
    REGISTER_RAX,
    REGISTER_RDX,
    REGISTER_RCX,
    REGISTER_RBX,
    REGISTER_RSI,
    REGISTER_RDI,
    REGISTER_FP,
    REGISTER_SP,
    REGISTER_R12 = 12,
    REGISTER_R13,
    REGISTER_R14,
    REGISTER_R15,
    REGISTER_PC,
    REGISTER_COUNT
};

#define REGISTER_BIT(number) (UINT32_C(1) << (number))
// What a function gives back as it found it, by the System V ABI.
#define REGISTERS_CALLEE_SAVED                                                                     \
    (REGISTER_BIT(REGISTER_RBX) | REGISTER_BIT(REGISTER_FP) | UINT32_C(0xf) << REGISTER_R12)

struct registers {
    uintptr_t value[REGISTER_COUNT];
    uint32_t known; // pc and sp always are
    // Registers that a callee was free to change, with their values in that callee. They are right
    // if the frame's unwind data relies on them, as hand-written code does over its own calls.
    uint32_t carried;
    // True: pc is the next instruction of interrupted code. False: it is a return address, which
    // may lie just past the end of the calling function.
    bool interrupted;
};

static inline bool registers_know(const struct registers *registers, uint64_t number) {
    return number < REGISTER_COUNT && (registers->known & REGISTER_BIT(number));
}

static inline void registers_set(struct registers *registers, unsigned number, uintptr_t value) {
    registers->value[number] = value;
    registers->known |= REGISTER_BIT(number);
}

// Returns 0 for an unknown register.
static inline uintptr_t registers_get(const struct registers *registers, unsigned number) {
    return registers_know(registers, number) ? registers->value[number] : 0;
}

static inline uintptr_t registers_pc(const struct registers *registers) {
    return registers->value[REGISTER_PC];
}

static inline uintptr_t registers_sp(const struct registers *registers) {
    return registers->value[REGISTER_SP];
}

static inline uintptr_t registers_fp(const struct registers *registers) {
    return registers_get(registers, REGISTER_FP);
}

// An address inside the instruction that the frame stands at.
static inline uintptr_t registers_site(const struct registers *registers) {
    return registers_pc(registers) - !registers->interrupted;
}

// Makes the frame one that waits at the return address `pc`, with nothing else known.
static inline void registers_return_to(struct registers *registers, uintptr_t pc, uintptr_t sp,
                                       uintptr_t fp) {
    registers->known = registers->carried = 0;
    registers->interrupted = false;
    registers_set(registers, REGISTER_PC, pc);
    registers_set(registers, REGISTER_SP, sp);
    registers_set(registers, REGISTER_FP, fp);
}

static inline void registers_from_context(struct registers *registers, const ucontext_t *context) {
    static const uint8_t slots[REGISTER_COUNT] = {
        REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
        REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
    for (unsigned i = 0; i < REGISTER_COUNT; i++)
        registers->value[i] = (uintptr_t)context->uc_mcontext.gregs[slots[i]];
    registers->known = REGISTER_BIT(REGISTER_COUNT) - 1;
    registers->carried = 0;
    registers->interrupted = true;
}

// Sets the context's sp and fp, and its pc to the frame's site, as if it were interrupted there.
static inline void registers_to_context(const struct registers *registers, ucontext_t *context) {
    context->uc_mcontext.gregs[REG_RIP] = (greg_t)registers_site(registers);
    context->uc_mcontext.gregs[REG_RSP] = (greg_t)registers_sp(registers);
    context->uc_mcontext.gregs[REG_RBP] = (greg_t)registers_fp(registers);
}
