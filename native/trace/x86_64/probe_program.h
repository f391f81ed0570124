// Writes the BPF program that runs at each probe. It pairs entries with returns, keeps the tallies,
// and signals the thread when a call has reached its threshold.
#pragma once

#include <linux/bpf.h>

#include "native/trace/sites.h"

enum {
    // The first so many of the kernel's saved registers: all but the stack pointer.
    PROBE_HASHED_REGISTERS = 15
};

// The map of the calls that have begun.
struct open_call_key {
    uint64_t sp;
    uint64_t function;
};

struct open_call {
    uint64_t start_ns;
    uint64_t entry_pc;
    uint64_t is_jumping;
};

struct probe_program {
    struct bpf_insn code[320];
    size_t count;
};

// What the program knows of the site at which it runs.
static inline uint64_t probe_cookie(const struct site *site) {
    return (uint64_t)site->not_taken << 32 | site->function << 8 | site->roles;
}

// `table_fd` is a map of one probe_table. With a `site`, the program is for that alone; with NULL
// it asks the kernel for the cookie.
void probe_program_write(struct probe_program *program, int table_fd, int open_calls_fd, int signo,
                         const struct site *site);
