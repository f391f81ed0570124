// An ELF file, mapped, so that it outlives its name and costs no descriptor.
//
// Every read is checked against the file's size and goes through the guard, because the file may
// be corrupt, or be cut short while we have it. libelf's archive cannot go into a shared object.
#pragma once

#include <elf.h>
#include <sys/types.h>

#include "native/base/memory.h"

enum {
    ELF_BUILD_ID_MAX = 32
};

struct elf_build_id {
    uint8_t bytes[ELF_BUILD_ID_MAX];
    size_t size;       // 0 if there is none
    uintptr_t address; // of the bytes, in the file's own terms
};

struct elf_file {
    struct memory memory; // reads by the file's own addresses, as if it were loaded at 0
    const uint8_t *data;
    size_t size;
    bool is_mapped; // by us
    Elf64_Ehdr header;
    char *path; // that it was opened by, or NULL
    dev_t device;
    ino_t inode; // 0 for one that was never a file
};

// These return false unless it is a 64-bit ELF file. `fd` stays the caller's.
bool elf_file_open(struct elf_file *file, const char *path);
bool elf_file_map(struct elf_file *file, int fd);
bool elf_file_borrow(struct elf_file *file, const void *data, size_t size);
void elf_file_close(struct elf_file *file);
// Takes what has been read so far out of the process's resident memory.
void elf_file_drop_pages(const struct elf_file *file);

// Returns a new descriptor of the very file that is mapped, or -1 if it can no longer be reached.
int elf_file_reopen(const struct elf_file *file);

bool elf_file_read(const struct elf_file *file, void *to, uint64_t offset, size_t size);
// Where the file has `size` bytes that are loaded at `address`.
bool elf_file_offset_of(const struct elf_file *file, uint64_t address, size_t size,
                        uint64_t *offset);
bool elf_file_segment(const struct elf_file *file, size_t index, Elf64_Phdr *segment);
bool elf_file_section(const struct elf_file *file, size_t index, Elf64_Shdr *section);
// Returns false if the name does not fit.
bool elf_file_section_name(const struct elf_file *file, const Elf64_Shdr *section, char *name,
                           size_t size);
bool elf_file_find_section(const struct elf_file *file, uint32_t type, Elf64_Shdr *section);
bool elf_file_find_named_section(const struct elf_file *file, const char *name,
                                 Elf64_Shdr *section);

// Searches the bytes of a note segment. Leaves `id` alone and returns false if they hold none.
bool elf_parse_build_id(const Elf64_Phdr *segment, const void *notes, size_t size,
                        struct elf_build_id *id);
struct elf_build_id elf_file_build_id(const struct elf_file *file);

struct elf_build_id_text {
    char text[2 * ELF_BUILD_ID_MAX + 1];
};

// In hex.
struct elf_build_id_text elf_build_id_text(const struct elf_build_id *id);
