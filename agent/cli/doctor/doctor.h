// The parts of `straddle doctor`. Each prints its findings, and changes nothing in the target.
#pragma once

#include "agent/cli/attach/target.h"
#include "native/symbols/debug_file.h"

enum verdict {
    VERDICT_OK,
    VERDICT_LIMITED,
    VERDICT_FAILS
};

// Prints one finding.
void doctor_say(enum verdict verdict, const char *subject, const char *format, ...) PRINTF_LIKE(3);

// What the kernel allows `target`, or us if that is NULL.
void doctor_check_kernel(const struct target *target);

// The unwind data, symbols and debug info of each library.
void doctor_check_libraries(const struct target *target, const struct debug_folders *folders);
