// Loads that may fault. Each files its address, and where to go on after a fault, in a section that
// the fault handler searches. A load that works costs nothing extra.
#pragma once

#include <ucontext.h>

#include "native/base/util.h"

// Both are relative to their own address, so the section needs no relocation.
struct guard_fixup {
    int32_t load;
    int32_t resume;
};

#define GUARD_FIXUP(load, resume)                                                                  \
    ".pushsection guard_fixups, \"a\"\n"                                                           \
    ".balign 4\n"                                                                                  \
    ".long " load " - ., " resume " - .\n"                                                         \
    ".popsection\n"

static inline bool guard_load_word(uintptr_t address, uintptr_t *value) {
    uintptr_t loaded;
    int done = 0;
    __asm__ volatile("1: movq (%2), %0\n"
                     "   movl $1, %1\n"
                     "2:\n" GUARD_FIXUP("1b", "2b")
                     : "=&r"(loaded), "+r"(done)
                     : "r"(address)
                     : "memory");
    *value = loaded;
    return done;
}

static inline bool guard_load_bytes(void *to, uintptr_t from, size_t size) {
    __asm__ volatile("1: rep movsb\n"
                     "2:\n" GUARD_FIXUP("1b", "2b")
                     : "+D"(to), "+S"(from), "+c"(size)
                     :
                     : "memory");
    return size == 0;
}

// If the context stands at this fix-up's load, moves it past the load.
static inline bool guard_fixup_apply(const struct guard_fixup *fixup, ucontext_t *context) {
    greg_t *pc = &context->uc_mcontext.gregs[REG_RIP];
    if (*pc != (greg_t)&fixup->load + fixup->load)
        return false;
    *pc = (greg_t)&fixup->resume + fixup->resume;
    return true;
}

// Makes the context call `function`, which must not return.
static inline void guard_divert(ucontext_t *context, void (*function)(void)) {
    greg_t *registers = context->uc_mcontext.gregs;
    registers[REG_RSP] = (registers[REG_RSP] & ~(greg_t)15) - 8;
    registers[REG_RIP] = (greg_t)function;
}
