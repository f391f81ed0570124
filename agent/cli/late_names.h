// Names the native frames of a saved profile again, from debug files that its process lacked.
#pragma once

#include "agent/options/naming_options.h"
#include "agent/profile/profile.h"

// Looks in the options' folders for a file with the build-id of each library. Those that it finds
// get their functions, inlined functions and lines from there. What goes wrong becomes a note.
void late_names_apply(struct profile *profile, const struct naming_options *options);
