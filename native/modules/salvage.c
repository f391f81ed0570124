#include "native/modules/salvage.h"

#include <stdio.h>
#include <string.h>

#include "native/base/pages.h"
#include "native/modules/dynamic.h"

struct link {
    char path[64]; // empty if nothing is mapped
};

static struct link link_to_mapped_file(const struct dl_phdr_info *info) {
    struct link link = {""};
    const Elf64_Phdr *first = dynamic_find_segment(info, PT_LOAD);
    if (!first)
        return link;
    uintptr_t page_mask = (uintptr_t)getpagesize() - 1;
    uintptr_t start = info->dlpi_addr + first->p_vaddr;
    snprintf(link.path, sizeof link.path, "/proc/self/map_files/%zx-%zx", start & ~page_mask,
             (start + first->p_filesz + page_mask) & ~page_mask);
    return link;
}

bool salvage_path(const struct dl_phdr_info *info, char *path, size_t size) {
    static const char deleted[] = " (deleted)";
    struct link link = link_to_mapped_file(info);
    ssize_t length = readlink(link.path, path, size - 1);
    if (length <= 0)
        return false;
    path[length] = '\0';
    if ((size_t)length > strlen(deleted) && strcmp(path + length - strlen(deleted), deleted) == 0)
        path[length - strlen(deleted)] = '\0';
    return true;
}

bool salvage_mapped_file(struct elf_file *file, const struct dl_phdr_info *info) {
    struct link link = link_to_mapped_file(info);
    return elf_file_open(file, link.path);
}

// Copies loaded bytes to where the file had them, and returns that offset; 0 if it had them
// nowhere.
static uint64_t copy_to_place(char *data, const struct dl_phdr_info *info, const void *from,
                              size_t size) {
    const Elf64_Phdr *segment = dynamic_segment_at(info, (uintptr_t)from);
    uint64_t within = segment ? (uintptr_t)from - info->dlpi_addr - segment->p_vaddr : 0;
    if (!segment || within + size > segment->p_filesz)
        return 0;
    memcpy(data + segment->p_offset + within, from, size);
    return segment->p_offset + within;
}

bool salvage_exports(struct elf_file *file, const struct dl_phdr_info *info,
                     uintptr_t stamp_address) {
    // Only the pages that we write to take memory. Our own headers go after the loaded part.
    Elf64_Shdr sections[] = {
        {.sh_type = SHT_STRTAB, .sh_size = dynamic_value(info, DT_STRSZ)},
        {.sh_type = SHT_DYNSYM, .sh_size = dynamic_symbol_count(info) * sizeof(Elf64_Sym)},
    };
    Elf64_Ehdr header = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64},
                         .e_phnum = info->dlpi_phnum,
                         .e_shnum = ARRAY_LEN(sections),
                         .e_shoff = sizeof header};
    for (size_t i = 0; i < info->dlpi_phnum; i++)
        if (info->dlpi_phdr[i].p_type == PT_LOAD)
            header.e_shoff =
                MAX(header.e_shoff, info->dlpi_phdr[i].p_offset + info->dlpi_phdr[i].p_filesz);
    header.e_phoff = header.e_shoff + sizeof sections;
    size_t size = header.e_phoff + info->dlpi_phnum * sizeof(Elf64_Phdr);
    char *data = pages_reserve(size);
    if (!data)
        return false;

    sections[0].sh_offset =
        copy_to_place(data, info, dynamic_pointer(info, DT_STRTAB), sections[0].sh_size);
    sections[1].sh_offset =
        copy_to_place(data, info, dynamic_pointer(info, DT_SYMTAB), sections[1].sh_size);
    copy_to_place(data, info, (const void *)stamp_address, sizeof(uintptr_t));
    memcpy(data, &header, sizeof header);
    memcpy(data + header.e_shoff, sections, sizeof sections);
    memcpy(data + header.e_phoff, info->dlpi_phdr, size - header.e_phoff);
    if (!sections[0].sh_offset || !sections[1].sh_offset || !elf_file_borrow(file, data, size)) {
        pages_release(data, size);
        return false;
    }
    file->is_mapped = true;
    return true;
}
