// Fetches debug files from the servers in DEBUGINFOD_URLS, through the system's libdebuginfod,
// which keeps them in the user's cache. Without that variable nothing is loaded or sent.
#pragma once

#include "native/base/buffer.h"
#include "native/base/error.h"
#include "native/modules/elf_file.h"

// Returns a descriptor, and adds the file's name to `path` unless that is NULL. On failure returns
// -1; the error is empty if the servers merely have no such file.
int debuginfod_fetch(const struct elf_build_id *id, struct buffer *path, struct error *error);
