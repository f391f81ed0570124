// Turns the file names of options into paths that can be written.
#pragma once

#include "native/base/buffer.h"
#include "native/base/error.h"

// Appends `pattern` with %p, %t, %h, %n{MAX} and %{ENV} filled in, as an absolute path, since the
// host may change its folder before we write. `number` is the file's in its series.
bool path_expand(struct buffer *out, const char *pattern, unsigned number, struct error *error);

// Creates the folders that lead to `path`.
bool path_make_folders(const char *path, struct error *error);
