// The files that other processes have mapped as code. One thread adds, and another may name by
// those that it has been told of. They are held as long as the command lives.
#pragma once

#include "native/base/idmap.h"
#include "native/symbols/image_source.h"

enum {
    IMAGES_LIMIT = 1 << 15
};

// As perf and /proc/PID/maps tell it.
struct mapped_code {
    uintptr_t start;
    uintptr_t end;
    uint64_t offset;
    uint64_t device;
    uint64_t inode;
    const char *path; // as the process sees it
};

// A zeroed set is empty.
struct images {
    struct image *items[IMAGES_LIMIT]; // by id, from 1. A file's `path` leads to that very file.
    uint32_t count;
    struct idmap ids;
};

// Returns false for code that is no file's. Call under the guard.
bool images_load(struct images *images, pid_t pid, const struct mapped_code *code,
                 struct module *module);

struct image_source images_source(struct images *images);
