// Gets a descriptor by which another process can read the debug data of a file that we have mapped.
#pragma once

#include "native/base/error.h"
#include "native/modules/elf_file.h"

// If the file can no longer be opened, its debug sections are copied into a memfd, of at most
// `copy_limit` bytes; `copied` receives that size, or 0. Returns -1 on failure, with an error that
// continues a sentence.
int file_handover_open(const struct elf_file *file, uint64_t copy_limit, uint64_t *copied,
                       struct error *error);
