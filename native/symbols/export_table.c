#include "native/symbols/export_table.h"

// Returns 0 if there is no such entry.
static uint64_t dynamic_entry(const struct elf_file *file, int64_t tag) {
    Elf64_Phdr segment = {0};
    for (size_t i = 0; segment.p_type != PT_DYNAMIC; i++)
        if (!elf_file_segment(file, i, &segment))
            return 0;
    Elf64_Dyn entry;
    for (uint64_t at = 0;
         at < segment.p_filesz &&
         elf_file_read(file, &entry, segment.p_offset + at, sizeof entry) && entry.d_tag != DT_NULL;
         at += sizeof entry)
        if (entry.d_tag == tag)
            return entry.d_un.d_val;
    return 0;
}

static bool find_table(const struct elf_file *file, int64_t tag, uint64_t *offset) {
    uint64_t address = dynamic_entry(file, tag);
    return address && elf_file_offset_of(file, address, 1, offset);
}

// The last symbol is the one that ends the chain of the highest bucket.
static uint64_t count_by_gnu_hash(const struct elf_file *file, uint64_t at) {
    struct {
        uint32_t bucket_count, first_symbol, filter_words, shift;
    } header;
    if (!elf_file_read(file, &header, at, sizeof header))
        return 0;
    at += sizeof header + header.filter_words * sizeof(uint64_t);
    uint64_t last = 0;
    uint32_t word;
    for (uint32_t i = 0; i < header.bucket_count; i++, at += sizeof word) {
        if (!elf_file_read(file, &word, at, sizeof word))
            return 0;
        last = MAX(last, word);
    }
    for (; last >= header.first_symbol &&
           elf_file_read(file, &word, at + (last - header.first_symbol) * sizeof word, sizeof word);
         last++)
        if (word & 1)
            return last + 1;
    return 0;
}

static uint64_t count_symbols(const struct elf_file *file) {
    uint64_t at;
    uint32_t header[2];
    if (find_table(file, DT_HASH, &at) && elf_file_read(file, header, at, sizeof header))
        return header[1];
    return find_table(file, DT_GNU_HASH, &at) ? count_by_gnu_hash(file, at) : 0;
}

bool export_table_find(const struct elf_file *file, Elf64_Shdr *symbols, Elf64_Shdr *strings) {
    *symbols = (Elf64_Shdr){.sh_size = count_symbols(file) * sizeof(Elf64_Sym)};
    *strings = (Elf64_Shdr){.sh_size = dynamic_entry(file, DT_STRSZ)};
    return find_table(file, DT_SYMTAB, &symbols->sh_offset) &&
           find_table(file, DT_STRTAB, &strings->sh_offset);
}
