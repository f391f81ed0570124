// The readers that run in the profiled process: ELF headers, notes, symbol tables, import stubs.
#include "native/base/hash.h"
#include "native/symbols/debug_file.h"
#include "native/symbols/demangle.h"
#include "native/symbols/export_table.h"
#include "native/symbols/import_stub.h"
#include "native/symbols/symbol_table.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void read_symbols(const struct elf_file *file, uint32_t type) {
    struct symbol_table table;
    if (!symbol_table_init(&table, file, type))
        return;
    AUTO_BUFFER struct buffer symbol = {0};
    AUTO_BUFFER struct buffer name = {0};
    for (size_t i = 0; i < MIN(table.symbols.count, 32); i++) {
        const struct symbol *found = symbol_table_floor(&table, table.symbols.items[i].address);
        if (found != &table.symbols.items[i])
            abort();
        if (symbol_table_name(&table, file, found, &symbol))
            demangle_add(&name, buffer_text(&symbol));
        import_stub_jump_target(file, found);
    }
    symbol_table_deinit(&table);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    // With no fault handler behind the guard, a read outside the input is a finding.
    guard_is_direct = true;
    struct elf_file file;
    if (!elf_file_borrow(&file, data, size))
        return 0;
    struct elf_build_id id = elf_file_build_id(&file);
    elf_build_id_text(&id);
    read_symbols(&file, SHT_SYMTAB);
    read_symbols(&file, SHT_DYNSYM);
    AUTO_BUFFER struct buffer symbol = {0};
    Elf64_Shdr section;
    for (size_t i = 0; i < 32 && elf_file_section(&file, i, &section); i++)
        if ((section.sh_flags & SHF_EXECINSTR) &&
            !import_stub_target(&file, section.sh_addr + hash_word(size) % 64, &symbol))
            import_stub_own_target(&file, section.sh_addr + hash_word(size) % 64);
    char name[32];
    for (size_t i = 0; i < 32 && elf_file_section(&file, i, &section); i++)
        if (elf_file_section_name(&file, &section, name, sizeof name))
            debug_file_needs_section(name);
    Elf64_Shdr strings;
    export_table_find(&file, &section, &strings);
    return 0;
}
