// What keeps the helper process from harming the host: a cap on memory and on the CPU time of one
// request, no core dump, and an end as soon as its socket is closed.
#pragma once

#include "native/base/util.h"

// Returns the cap, which is less than `memory_limit` where the control group has little room.
uint64_t helper_limits_apply(uint64_t memory_limit);

// Call it at each sign of progress.
void helper_limits_renew_time(void);

// Resident memory, in bytes.
struct helper_memory {
    uint64_t own;
    uint64_t of_files;
};

struct helper_memory helper_limits_memory(void);

// Both tell the client why, and end the process. `reason` continues "the helper process".
_Noreturn void helper_limits_die(const char *reason);
_Noreturn void helper_limits_die_of_memory(void);
