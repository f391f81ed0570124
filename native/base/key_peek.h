// Reads the calling thread's pthread keys, and changes nothing. Safe in signal context.
//
// pthread_getspecific is not. It erases a value whose generation is not its key's, and
// pthread_setspecific, as compiled, stores the generation after the value. Called between the two,
// it makes the host lose that value.
#pragma once

#include "native/base/util.h"

#define KEY_PEEK_KEYS 1024

// As glibc keeps it.
struct key_slot {
    uintptr_t generation; // tells a key from a deleted one of the same number; 0 if never set
    uintptr_t value;
};

// Finds where the C library keeps the slots. Returns false if it does so in an unknown way.
bool key_peek_init(void);

// Gives zeros where there is no slot, and before key_peek_init has succeeded.
struct key_slot key_peek(unsigned key);
