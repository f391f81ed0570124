// Decodes the length and operands of one x86-64 instruction. Safe in signal context. Disassembler
// libraries are many times the size of the agent, and we need no more than this.
#pragma once

#include "native/base/memory.h"

enum {
    INSTRUCTION_NO_REGISTER = 0xff
};

// Registers are in the processor's numbering here, not DWARF's.
struct instruction {
    uint8_t length;
    uint8_t map; // 0: one-byte opcodes; 1: 0F; 2: 0F 38; 3: 0F 3A
    uint8_t opcode;
    bool is_vector; // VEX or EVEX
    bool is_wide;   // 64-bit operands

    uint8_t opcode_register; // for opcodes that hold one
    uint8_t reg;             // ModRM's reg field, with its extension
    bool is_memory;          // the other operand is [base + index * scale + displacement]
    uint8_t base;            // or the register itself, if not `is_memory`
    uint8_t index;
    uint8_t scale;
    int64_t displacement;
    int64_t immediate;
};

// Returns false for unreadable memory or an unknown encoding.
bool instruction_decode(const struct memory *memory, uintptr_t address,
                        struct instruction *instruction);

// Whether a call instruction ends just before `address`, as it does before a return address.
bool instruction_follows_call(const struct memory *memory, uintptr_t address);
