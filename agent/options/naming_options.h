// Where the names of native code come from.
#pragma once

#include "native/symbols/symbolizer.h"

enum debug_info_use {
    DEBUG_INFO_ON, // but for libjvm's
    DEBUG_INFO_OFF,
    DEBUG_INFO_JVM
};

// Zeroed, it holds the defaults.
struct naming_options {
    struct debug_folders debug_folders; // absolute, and ours to free
    int debug_info;                     // enum debug_info_use
    int64_t helper_memory_bytes;
};

void naming_options_deinit(struct naming_options *naming);

// The result borrows the folders' names.
struct symbolizer_options naming_options_for_symbolizer(const struct naming_options *naming);
