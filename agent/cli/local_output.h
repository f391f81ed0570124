// The options and files of a recording that the command makes itself.
#pragma once

#include "agent/cli/saved.h"

// Reads `saved->flags`, which the caller has parsed, into `saved->options`. It fills in the file
// names' patterns, keeping them in `paths`, and fails now if a file could not be written later.
bool local_output_prepare(struct saved *saved, saved_paths *paths, struct error *error);

// Says why an event has few samples, writes the files or else text on stdout, and prints a summary
// on stderr. `cpu_ns` is what the profiled processes used.
bool local_output_write(struct saved *saved, struct profile *profile, int64_t cpu_ns,
                        struct error *error);
