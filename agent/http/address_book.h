// The addresses that stand for frames in pprof's legacy formats, and their names. They stay valid
// as long as the process lives. Any thread may call.
#pragma once

#include "agent/profile/profile.h"

// Above all user addresses, and below 2^63.
#define MADE_UP_START (UINT64_C(1) << 60)
#define MADE_UP_END (MADE_UP_START + (UINT64_C(1) << 32))

// A native frame of a loaded library has its real address, and any other a made-up one. Clients
// add and subtract a little, so the addresses next to it have the same name, unless they are taken.
// Returns 0 without memory.
uint64_t address_book_add(const struct profile *profile, uint32_t frame);

// Appends the name. Returns false for an address that was never given out.
bool address_book_name(uint64_t address, struct buffer *out);
