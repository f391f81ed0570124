// A file that a command writes. One that exists is replaced only once the new one is whole.
#pragma once

#include "native/base/buffer.h"
#include "native/base/error.h"

struct new_file {
    const char *name; // for messages
    char *path;
    struct buffer temporary; // empty where the file is written in place
    bool is_open;
    int fd;
    int failure; // the errno of the first write that failed
};

#define AUTO_NEW_FILE CLEANUP(new_file_deinit)

// The path `-` is standard output. Call new_file_deinit whatever the result.
bool new_file_open(struct new_file *file, const char *path, struct error *error);
void new_file_write(struct new_file *file, const void *data, size_t size);
bool new_file_finish(struct new_file *file, struct error *error);
// Removes what was not finished.
void new_file_deinit(struct new_file *file);
