// Comes before the real header in the faulty build, and passes every guarded address through
// fault_address.
#pragma once

#define guard_load_word true_load_word
#define guard_load_bytes true_load_bytes
#include_next "native/base/x86_64/guard_load.h"
#undef guard_load_word
#undef guard_load_bytes

uintptr_t fault_address(uintptr_t address);

#define guard_load_word(address, value) true_load_word(fault_address(address), value)
#define guard_load_bytes(to, from, size) true_load_bytes(to, fault_address(from), size)
