#include "native/symbols/import_stub.h"

#include "native/symbols/symbol_table.h"
#include "native/unwind/x86_64/instruction.h"

// The address of the import that the stub at `address` jumps through, or 0.
static uint64_t find_import(const struct elf_file *file, uint64_t address) {
    static const char *const names[] = {".plt", ".plt.sec", ".plt.got"};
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

bool import_stub_target(const struct elf_file *file, uint64_t address, struct buffer *symbol) {
    uint64_t import = find_import(file, address);
    for (size_t index = file->header.e_shnum; import && index-- > 0;) {
        Elf64_Shdr section;
        Elf64_Shdr symbols;
        Elf64_Rela relocation;
        Elf64_Sym entry;
        struct symbol_table names = {0};
        if (elf_file_section(file, index, &section) && section.sh_type == SHT_RELA &&
            find_relocation(file, &section, import, &relocation))
            return elf_file_section(file, section.sh_link, &symbols) &&
                   elf_file_section(file, symbols.sh_link, &names.strings) &&
                   elf_file_read(file, &entry,
                                 symbols.sh_offset + ELF64_R_SYM(relocation.r_info) * sizeof entry,
                                 sizeof entry) &&
                   symbol_table_name(&names, file, &(struct symbol){.name = entry.st_name}, symbol);
    }
    return false;
}
