// The machine code between a patched import and its hook. It is part of the library, so no memory
// is ever both writable and executable.
#pragma once

#define TRAMPOLINE_COUNT 256
#define TRAMPOLINE_FIRST_WIDE 240
#define TRAMPOLINE_SIZE 32

#ifndef __ASSEMBLER__
#include <elf.h>

#include "native/base/util.h"

// Trampoline i jumps to the hook of slot i, with `previous` as the sixth argument; a wide one
// with it in r11.
struct trampoline_slot {
    void *hook;
    void *previous;
};

extern struct trampoline_slot trampoline_slots[TRAMPOLINE_COUNT];
extern char trampoline_code[];

static inline bool trampoline_suits_relocation(uint64_t type) {
    return type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT;
}

// A pointer to a function in initialised data.
static inline bool trampoline_suits_data_relocation(const Elf64_Rela *relocation) {
    return ELF64_R_TYPE(relocation->r_info) == R_X86_64_64 && relocation->r_addend == 0;
}

// Hooks for functions that look at their return address to learn who calls. Each calls
// loader_hook_NAME_route(first argument, previous, second argument), and jumps to the function that
// this returns with the arguments and the return address as they were.
void trampoline_route_dlopen(void);
void trampoline_route_dlsym(void);
#endif
