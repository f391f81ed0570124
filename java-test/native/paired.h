// Times a pair of calls through this library's imports against the same pair through stubs that no
// hook sees. They take turns, so that a busy machine slows both alike.
#pragma once

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#include "work.h"

// Defines unhooked_NAME, which jumps as an import's stub does, once bound_NAME is set.
#define UNHOOKED(name)                                                                             \
    __attribute__((used)) static void *volatile bound_##name __asm__("bound_" #name);              \
    __attribute__((visibility("hidden"))) __typeof__(name) unhooked_##name __asm__(                \
        "unhooked_" #name);                                                                        \
    __asm__(".pushsection .text\n.balign 16\nunhooked_" #name ": jmp *bound_" #name                \
            "(%rip)\n.popsection")
#define BIND(name) (bound_##name = dlsym(RTLD_DEFAULT, #name))

// Prints the thread CPU nanoseconds of a pair: through the imports, and then through the stubs.
static inline void time_pairs(void (*imported)(int), void (*unhooked)(int)) {
    const int rounds = 100;
    const int pairs = 200000;
    int64_t ns[2] = {0, 0};
    for (int turn = 0; turn < 2 * rounds; turn++) {
        int64_t start_ns = thread_cpu_ns();
        (turn % 2 ? unhooked : imported)(pairs);
        ns[turn % 2] += thread_cpu_ns() - start_ns;
    }
    printf("%.3f %.3f\n", (double)ns[0] / rounds / pairs, (double)ns[1] / rounds / pairs);
    fflush(stdout);
}
