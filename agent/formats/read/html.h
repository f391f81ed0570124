// Reads the profile back out of one of our own pages.
#pragma once

#include "agent/profile/profile.h"
#include "native/base/error.h"

// `profile` starts empty, and needs its deinit whatever the result. A sample's time is the start
// of its slot.
bool read_html(struct profile *profile, const char *data, size_t size, struct error *error);
