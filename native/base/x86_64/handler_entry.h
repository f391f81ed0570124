// What a signal handler must do before any other code of its own.
#pragma once

// A handler inherits the alignment check flag, under which an unaligned access is a fault. HotSpot
// sets it for a moment as it probes the processor. Returning from the handler restores it.
__attribute__((always_inline)) static inline void handler_entry_prepare(void) {
    __asm__ volatile("lea -128(%%rsp), %%rsp\n" // past the red zone
                     "pushfq\n"
                     "btrq $18, (%%rsp)\n"
                     "popfq\n"
                     "lea 128(%%rsp), %%rsp"
                     :
                     :
                     : "memory", "cc");
}
