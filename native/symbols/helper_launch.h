// Finds the helper program and starts it with what it needs to know.
#pragma once

#include "native/symbols/debug_file.h"
#include "native/symbols/helper_process.h"

// The error continues "the helper process".
bool helper_launch(struct helper_process *process, uint64_t memory_limit,
                   const struct debug_folders *folders, struct error *error);
