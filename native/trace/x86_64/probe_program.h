// Writes the BPF program that runs at each probe. It pairs entries with returns, keeps the tallies,
// and when a call has reached its threshold signals the thread, or copies its stack.
#pragma once

#include <linux/bpf.h>

#include "native/trace/sites.h"

enum {
    // The first so many of the kernel's saved registers: all but the stack pointer.
    PROBE_HASHED_REGISTERS = 15,
    PROBE_SAVED_REGISTERS = 6 // the callee-saved ones come first
};

// The map of the calls that have begun.
struct open_call_key {
    uint64_t sp; // for a pair, the first argument
    uint64_t function;
    uint64_t owner; // for a pair, the thread; or else the process, if there are several
};

struct open_call {
    uint64_t start_ns;
    uint64_t entry_pc;
    uint64_t is_jumping;
};

struct probe_program {
    struct bpf_insn code[448];
    size_t count;
};

// What the program knows of the site at which it runs.
static inline uint64_t probe_cookie(const struct site *site) {
    return (uint64_t)site->not_taken << 32 | site->function << 8 | site->roles;
}

struct probe_program_setup {
    int table_fd; // a map of one probe_table
    int open_calls_fd;
    int signo;
    // A ring buffer for call_copy records, which take the signal's place; or -1. The program must
    // then be loaded as sleepable.
    int copies_fd;
    uint64_t namespace_device; // of the PID namespace in which the records number threads
    uint64_t namespace_inode;
};

// With a `site`, the program is for that alone; with NULL it asks the kernel for the cookie.
void probe_program_write(struct probe_program *program, const struct probe_program_setup *setup,
                         const struct site *site);
