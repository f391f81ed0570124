#include "native/symbols/file_handover.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "native/symbols/debug_file.h"

static bool is_needed(const struct elf_file *file, size_t index, const Elf64_Shdr *section) {
    char name[32];
    return section->sh_type != SHT_NOBITS &&
           (index == file->header.e_shstrndx ||
            (elf_file_section_name(file, section, name, sizeof name) &&
             (debug_file_needs_section(name) || strcmp(name, ".gnu_debugdata") == 0)));
}

// The kernel does the reading, so a file that was cut short gives an error and no signal.
static bool copy_part(const struct elf_file *file, int fd, uint64_t offset, uint64_t size) {
    errno = EINVAL;
    if (offset > file->size || size > file->size - offset)
        return false;
    for (uint64_t at = offset; at < offset + size;) {
        size_t piece = MIN(offset + size - at, (size_t)1 << 22);
        ssize_t written = pwrite(fd, file->data + at, piece, (off_t)at);
        if (written <= 0)
            return false;
        size_t into_page = at % (size_t)getpagesize();
        if (file->inode)
            madvise((void *)(file->data + at - into_page), piece + into_page, MADV_DONTNEED);
        at += (uint64_t)written;
    }
    return true;
}

// Everything keeps its place, and the rest is a hole.
static bool copy_sections(const struct elf_file *file, int fd) {
    struct rlimit limit; // to exceed it would raise SIGXFSZ
    errno = EFBIG;
    if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur < file->size ||
        ftruncate(fd, (off_t)file->size) != 0 || !copy_part(file, fd, 0, sizeof file->header) ||
        !copy_part(file, fd, file->header.e_shoff, file->header.e_shnum * sizeof(Elf64_Shdr)))
        return false;
    Elf64_Shdr section;
    for (size_t i = 0; elf_file_section(file, i, &section); i++)
        if (is_needed(file, i, &section) &&
            !copy_part(file, fd, section.sh_offset, section.sh_size))
            return false;
    return true;
}

int file_handover_open(const struct elf_file *file, uint64_t copy_limit, uint64_t *copied,
                       struct error *error) {
    *copied = 0;
    int fd = elf_file_reopen(file);
    if (fd >= 0)
        return fd;
    uint64_t size = 0;
    Elf64_Shdr section;
    for (size_t i = 0; elf_file_section(file, i, &section); i++)
        if (is_needed(file, i, &section))
            size += MIN(section.sh_size, file->size);
    if (size > copy_limit) {
        error_set(error,
                  "its file is deleted, and debugmem has no room for a copy of %" PRIu64 " MB",
                  (size >> 20) + 1);
        return -1;
    }
    fd = memfd_create("straddle-debug", MFD_CLOEXEC);
    if (fd >= 0 && copy_sections(file, fd)) {
        *copied = size;
        return fd;
    }
    error_set(error, "its file is deleted, and cannot be copied: %s", strerror(errno));
    cleanup_close(&fd);
    return -1;
}
