#include "native/symbols/import_stub.h"

#include <string.h>

#include "native/unwind/x86_64/instruction.h"

// The address of the import that the stub at `address` jumps through, or 0.
static uint64_t find_import(const struct elf_file *file, uint64_t address) {
    static const char *const names[] = {".plt", ".plt.sec", ".plt.got", ".iplt"};
    Elf64_Shdr section;
    size_t i = 0;
    while (i < ARRAY_LEN(names) && !(elf_file_find_named_section(file, names[i], &section) &&
                                     address - section.sh_addr < section.sh_size))
        i++;
    if (i == ARRAY_LEN(names))
        return 0;
    // Linkers differ in what surrounds the `jmp *import(%rip)`. Only .plt.got has short stubs.
    uint64_t size = section.sh_entsize == 8 || (i == 2 && section.sh_size % 16 != 0) ? 8 : 16;
    uint64_t start = address - (address - section.sh_addr) % size;
    struct instruction instruction;
    for (uint64_t at = start;
         at < start + size && instruction_decode(&file->memory, at, &instruction);) {
        at += instruction.length;
        bool is_jump = instruction.map == 0 && instruction.opcode == 0xff && instruction.reg == 4;
        // The jump must not come before `address` in a stub that may be two short ones.
        if (is_jump && instruction.is_memory && instruction.base == INSTRUCTION_NO_REGISTER)
            return i == 2 && size == 16 && address >= at + 2
                       ? 0
                       : at + (uint64_t)instruction.displacement;
    }
    return 0;
}

static bool find_relocation(const struct elf_file *file, const Elf64_Shdr *section, uint64_t import,
                            Elf64_Rela *found) {
    // From the end, where those that name a symbol are.
    for (uint64_t left = section->sh_size / sizeof *found; left > 0; left--) {
        if (!elf_file_read(file, found, section->sh_offset + (left - 1) * sizeof *found,
                           sizeof *found))
            return false;
        if (found->r_offset == import)
            return true;
    }
    return false;
}

static bool find_stub_relocation(const struct elf_file *file, uint64_t address, Elf64_Shdr *section,
                                 Elf64_Rela *relocation) {
    uint64_t import = find_import(file, address);
    for (size_t index = file->header.e_shnum; import && index-- > 0;)
        if (elf_file_section(file, index, section) && section->sh_type == SHT_RELA &&
            find_relocation(file, section, import, relocation))
            return true;
    return false;
}

bool import_stub_target(const struct elf_file *file, uint64_t address, struct buffer *symbol) {
    Elf64_Shdr section;
    Elf64_Shdr symbols;
    Elf64_Rela relocation;
    Elf64_Sym entry;
    struct symbol_table names = {0};
    return find_stub_relocation(file, address, &section, &relocation) &&
           elf_file_section(file, section.sh_link, &symbols) &&
           elf_file_section(file, symbols.sh_link, &names.strings) &&
           elf_file_read(file, &entry,
                         symbols.sh_offset + ELF64_R_SYM(relocation.r_info) * sizeof entry,
                         sizeof entry) &&
           symbol_table_name(&names, file, &(struct symbol){.name = entry.st_name}, symbol);
}

uint64_t import_stub_own_target(const struct elf_file *file, uint64_t address) {
    Elf64_Shdr section;
    Elf64_Rela relocation;
    return find_stub_relocation(file, address, &section, &relocation) &&
                   ELF64_R_TYPE(relocation.r_info) == R_X86_64_IRELATIVE
               ? (uint64_t)relocation.r_addend
               : 0;
}

uint64_t import_stub_jump_target(const struct elf_file *file, const struct symbol *function) {
    static const uint8_t endbr64[] = {0xf3, 0x0f, 0x1e, 0xfa};
    uint8_t code[sizeof endbr64 + 5];
    size_t at = function->size == sizeof code ? sizeof endbr64 : 0;
    if (function->size != at + 5 ||
        !memory_read(&file->memory, code, function->address, function->size) ||
        memcmp(code, endbr64, at) != 0 || code[at] != 0xe9)
        return 0;
    int32_t distance;
    memcpy(&distance, code + at + 1, sizeof distance);
    return function->address + function->size + (uint64_t)(int64_t)distance;
}
