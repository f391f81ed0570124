// The registers of running code, as a signal's context would hold them. getcontext would also make
// a system call.
#pragma once

#include <ucontext.h>

// Fills in the pc, the sp and the callee-saved registers. They hold while the caller runs.
__attribute__((always_inline)) static inline void context_here(ucontext_t *context) {
    greg_t *registers = context->uc_mcontext.gregs;
    __builtin_memset(registers, 0, sizeof context->uc_mcontext.gregs);
    __asm__ volatile("mov %%rsp, %c[sp](%0)\n"
                     "mov %%rbp, %c[bp](%0)\n"
                     "mov %%rbx, %c[bx](%0)\n"
                     "mov %%r12, %c[r12](%0)\n"
                     "mov %%r13, %c[r12] + 8(%0)\n"
                     "mov %%r14, %c[r12] + 16(%0)\n"
                     "mov %%r15, %c[r12] + 24(%0)\n"
                     "lea 0(%%rip), %%rax\n"
                     "mov %%rax, %c[pc](%0)"
                     :
                     : "r"(registers), [sp] "i"(8 * REG_RSP), [bp] "i"(8 * REG_RBP),
                       [bx] "i"(8 * REG_RBX), [r12] "i"(8 * REG_R12), [pc] "i"(8 * REG_RIP)
                     : "rax", "memory");
}
