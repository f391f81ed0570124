#include "native/trace/mapped_file.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "native/base/buffer.h"

static bool identify(struct mapped_file *file) {
    struct stat status;
    if (stat(file->path, &status) != 0 || !S_ISREG(status.st_mode))
        return false;
    file->device = status.st_dev;
    file->inode = status.st_ino;
    return true;
}

// A line is `START-END PERMISSIONS OFFSET DEVICE INODE PATH`.
bool mapped_file_find(struct mapped_file *file, uintptr_t address) {
    AUTO_BUFFER struct buffer maps = {0};
    if (!buffer_read_file(&maps, "/proc/self/maps"))
        return false;
    for (const char *line = buffer_text(&maps); *line; line += strspn(line, "\n")) {
        char *rest;
        uintptr_t start = strtoull(line, &rest, 16);
        uintptr_t end = strtoull(rest + (*rest == '-'), &rest, 16);
        line += strcspn(line, "\n");
        if (address < start || address >= end)
            continue;
        snprintf(file->path, sizeof file->path, "/proc/self/map_files/%zx-%zx", start, end);
        if (identify(file))
            return true;
        for (int skipped = 0; skipped < 3 && *rest == ' '; skipped++)
            rest += 1 + strcspn(rest + 1, " \n");
        uint64_t inode = strtoull(rest, &rest, 10);
        rest += strspn(rest, " ");
        snprintf(file->path, sizeof file->path, "%.*s", (int)strcspn(rest, "\n"), rest);
        return identify(file) && file->inode == inode;
    }
    return false;
}

bool mapped_file_open(const struct mapped_file *file, struct elf_file *elf) {
    AUTO_CLOSE int fd = open(file->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (elf_file_map(elf, fd) &&
        mmap((void *)elf->data, elf->size, PROT_READ, MAP_SHARED | MAP_FIXED, fd, 0) != MAP_FAILED)
        return true;
    elf_file_close(elf);
    return false;
}
