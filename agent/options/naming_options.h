// Where the names of native code come from.
#pragma once

#include "native/symbols/debug_file.h"

// Zeroed, it holds the defaults.
struct naming_options {
    struct debug_folders debug_folders; // absolute, and ours to free
};

void naming_options_deinit(struct naming_options *naming);
