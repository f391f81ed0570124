#include "native/modules/elf_file.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "native/base/cursor.h"

bool elf_file_read(const struct elf_file *file, void *to, uint64_t offset, size_t size) {
    return offset <= file->size && size <= file->size - offset &&
           guard_copy(to, (uintptr_t)file->data + offset, size);
}

bool elf_file_segment(const struct elf_file *file, size_t index, Elf64_Phdr *segment) {
    return index < file->header.e_phnum &&
           elf_file_read(file, segment, file->header.e_phoff + index * sizeof *segment,
                         sizeof *segment);
}

bool elf_file_section(const struct elf_file *file, size_t index, Elf64_Shdr *section) {
    return index < file->header.e_shnum &&
           elf_file_read(file, section, file->header.e_shoff + index * sizeof *section,
                         sizeof *section);
}

bool elf_file_find_section(const struct elf_file *file, uint32_t type, Elf64_Shdr *section) {
    for (size_t i = 0; elf_file_section(file, i, section); i++)
        if (section->sh_type == type)
            return true;
    return false;
}

bool elf_file_section_name(const struct elf_file *file, const Elf64_Shdr *section, char *name,
                           size_t size) {
    Elf64_Shdr names;
    if (!elf_file_section(file, file->header.e_shstrndx, &names) ||
        section->sh_name >= names.sh_size)
        return false;
    size = MIN(size, names.sh_size - section->sh_name);
    return elf_file_read(file, name, names.sh_offset + section->sh_name, size) &&
           memchr(name, '\0', size);
}

bool elf_file_find_named_section(const struct elf_file *file, const char *name,
                                 Elf64_Shdr *section) {
    Elf64_Shdr names;
    char found[32];
    size_t size = MIN(strlen(name) + 1, sizeof found);
    if (!elf_file_section(file, file->header.e_shstrndx, &names))
        return false;
    for (size_t i = 0; elf_file_section(file, i, section); i++)
        if (elf_file_read(file, found, names.sh_offset + section->sh_name, size) &&
            memcmp(found, name, size) == 0)
            return true;
    return false;
}

bool elf_file_offset_of(const struct elf_file *file, uint64_t address, size_t size,
                        uint64_t *offset) {
    Elf64_Phdr segment;
    for (size_t i = 0; elf_file_segment(file, i, &segment); i++) {
        uint64_t within = address - segment.p_vaddr;
        if (segment.p_type == PT_LOAD && within < segment.p_filesz &&
            size <= segment.p_filesz - within) {
            *offset = segment.p_offset + within;
            return true;
        }
    }
    return false;
}

static bool read_by_address(const struct memory *self, void *to, uintptr_t from, size_t size) {
    const struct elf_file *file = (const struct elf_file *)self;
    uint64_t offset;
    return elf_file_offset_of(file, from, size, &offset) && elf_file_read(file, to, offset, size);
}

bool elf_file_borrow(struct elf_file *file, const void *data, size_t size) {
    *file = (struct elf_file){.memory.read = read_by_address, .data = data, .size = size};
    if (elf_file_read(file, &file->header, 0, sizeof file->header) &&
        memcmp(file->header.e_ident, ELFMAG, SELFMAG) == 0 &&
        file->header.e_ident[EI_CLASS] == ELFCLASS64)
        return true;
    *file = (struct elf_file){0};
    return false;
}

bool elf_file_map(struct elf_file *file, int fd) {
    *file = (struct elf_file){0};
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0 || !S_ISREG(status.st_mode))
        return false;
    size_t size = (size_t)status.st_size;
    void *data = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (data == MAP_FAILED)
        return false;
    if (!elf_file_borrow(file, data, size)) {
        munmap(data, size);
        return false;
    }
    file->is_mapped = true;
    file->device = status.st_dev;
    file->inode = status.st_ino;
    return true;
}

bool elf_file_open(struct elf_file *file, const char *path) {
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (!elf_file_map(file, fd))
        return false;
    file->path = strdup(path);
    return true;
}

static bool is_same_file(const struct elf_file *file, const struct stat *status) {
    return status->st_dev == file->device && status->st_ino == file->inode;
}

// The name may have passed to anything, even a device, so it is looked at before it is opened.
static int open_if_same(const struct elf_file *file, const char *path) {
    struct stat status;
    if (!path || stat(path, &status) != 0 || !is_same_file(file, &status))
        return -1;
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd >= 0 && fstat(fd, &status) == 0 && is_same_file(file, &status))
        return fd;
    cleanup_close(&fd);
    return -1;
}

int elf_file_reopen(const struct elf_file *file) {
    int fd = open_if_same(file, file->path);
    if (fd >= 0 || !file->inode)
        return fd;
    // Anyone may read this link, which follows a renaming. Opening it takes privileges.
    char link[64];
    char target[PATH_MAX] = "";
    uintptr_t page_mask = (uintptr_t)getpagesize() - 1;
    snprintf(link, sizeof link, "/proc/self/map_files/%zx-%zx", (uintptr_t)file->data,
             ((uintptr_t)file->data + file->size + page_mask) & ~page_mask);
    if (readlink(link, target, sizeof target - 1) > 0)
        fd = open_if_same(file, target);
    return fd >= 0 ? fd : open_if_same(file, link);
}

void elf_file_drop_pages(const struct elf_file *file) {
    if (file->is_mapped && file->inode) // a copy in memory would be lost
        madvise((void *)file->data, file->size, MADV_DONTNEED);
}

void elf_file_close(struct elf_file *file) {
    if (file->is_mapped)
        munmap((void *)file->data, file->size);
    free(file->path);
    *file = (struct elf_file){0};
}

bool elf_parse_build_id(const Elf64_Phdr *segment, const void *notes, size_t size,
                        struct elf_build_id *id) {
    size_t padding_mask = segment->p_align == 8 ? 7 : 3;
    for (struct cursor cursor = cursor_of(notes, size); cursor_left(&cursor) > 0;) {
        uint64_t name_size = cursor_unsigned(&cursor, 4);
        uint64_t value_size = cursor_unsigned(&cursor, 4);
        uint64_t type = cursor_unsigned(&cursor, 4);
        const uint8_t *name = cursor_take(&cursor, name_size);
        cursor_take(&cursor, -cursor.at & padding_mask);
        size_t value_at = cursor.at;
        const uint8_t *value = cursor_take(&cursor, value_size);
        if (cursor.failed)
            break;
        if (type == NT_GNU_BUILD_ID && name_size == 4 && memcmp(name, "GNU", 4) == 0) {
            *id = (struct elf_build_id){.size = MIN(value_size, sizeof id->bytes),
                                        .address = segment->p_vaddr + value_at};
            memcpy(id->bytes, value, id->size);
            return true;
        }
        cursor_take(&cursor, -cursor.at & padding_mask);
    }
    return false;
}

struct elf_build_id elf_file_build_id(const struct elf_file *file) {
    struct elf_build_id id = {0};
    Elf64_Phdr segment;
    for (size_t i = 0; id.size == 0 && elf_file_segment(file, i, &segment); i++) {
        uint8_t notes[1024];
        size_t size = MIN(segment.p_filesz, sizeof notes);
        if (segment.p_type == PT_NOTE && elf_file_read(file, notes, segment.p_offset, size))
            elf_parse_build_id(&segment, notes, size, &id);
    }
    // A file of nothing but debug data may have no segments.
    Elf64_Shdr section;
    uint8_t note[64];
    if (id.size == 0 && elf_file_find_named_section(file, ".note.gnu.build-id", &section) &&
        elf_file_read(file, note, section.sh_offset, MIN(section.sh_size, sizeof note)))
        elf_parse_build_id(&(Elf64_Phdr){.p_vaddr = section.sh_addr}, note,
                           MIN(section.sh_size, sizeof note), &id);
    return id;
}

struct elf_build_id_text elf_build_id_text(const struct elf_build_id *id) {
    struct elf_build_id_text hex = {""};
    for (size_t i = 0; i < id->size; i++)
        snprintf(hex.text + 2 * i, 3, "%02x", id->bytes[i]);
    return hex;
}
