// The helper process: it answers the requests of helper_protocol.h until its socket is closed.
#pragma once

#include "native/symbols/debug_file.h"

_Noreturn void helper_serve(uint64_t memory_limit, const struct debug_folders *folders);
