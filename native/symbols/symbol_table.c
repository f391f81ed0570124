#include "native/symbols/symbol_table.h"

#include <string.h>

#include "native/base/key_sort.h"
#include "native/symbols/export_table.h"

enum {
    LONGEST_NAME = 1 << 16,
    LARGEST_SIZE = (1 << 30) - 1
};

_Static_assert(sizeof(struct symbol) == 16, "for key_sort");

static bool is_code(const Elf64_Sym *entry) {
    unsigned type = ELF64_ST_TYPE(entry->st_info);
    // Hand-written assembly often leaves the type out, but then its local labels look the same.
    bool is_untyped_function =
        type == STT_NOTYPE && (entry->st_size > 0 || ELF64_ST_BIND(entry->st_info) != STB_LOCAL);
    return entry->st_shndx != SHN_UNDEF && entry->st_shndx != SHN_ABS &&
           (type == STT_FUNC || type == STT_GNU_IFUNC || is_untyped_function);
}

static bool add_symbols(struct symbol_table *table, const struct elf_file *file,
                        const Elf64_Shdr *section) {
    Elf64_Sym batch[256];
    size_t total = section->sh_size / sizeof *batch;
    // Room that is not zeroed costs nothing until it is used.
    if (total == 0 || section->sh_size > file->size ||
        !(table->symbols.items = malloc(total * sizeof *table->symbols.items)))
        return false;
    table->symbols.capacity = total;
    for (size_t done = 0; done < total; done += ARRAY_LEN(batch)) {
        size_t count = MIN(total - done, ARRAY_LEN(batch));
        if (!elf_file_read(file, batch, section->sh_offset + done * sizeof *batch,
                           count * sizeof *batch))
            return false;
        for (const Elf64_Sym *entry = batch; entry < batch + count; entry++) {
            struct symbol symbol = {
                .address = entry->st_value,
                .size = (uint32_t)MIN(entry->st_size, LARGEST_SIZE) & LARGEST_SIZE,
                .name = entry->st_name,
                .rank = (entry->st_size == 0) * 2 + (ELF64_ST_BIND(entry->st_info) == STB_LOCAL),
            };
            if (is_code(entry))
                table->symbols.items[table->symbols.count++] = symbol;
        }
    }
    elf_file_drop_pages(file);
    return true;
}

static size_t leading_underscores(const struct symbol_table *table, const struct elf_file *file,
                                  const struct symbol *symbol) {
    char start[4] = "";
    elf_file_read(file, start, table->strings.sh_offset + symbol->name, sizeof start - 1);
    start[sizeof start - 1] = '\0';
    return strspn(start, "_");
}

static bool is_better(const struct symbol_table *table, const struct elf_file *file,
                      const struct symbol *symbol, const struct symbol *other) {
    if (symbol->rank != other->rank)
        return symbol->rank < other->rank;
    size_t own = leading_underscores(table, file, symbol);
    size_t others = leading_underscores(table, file, other);
    return own != others ? own < others : symbol->name < other->name;
}

// Keeps one name for each address: `write` rather than `__write`.
static void drop_aliases(struct symbol_table *table, const struct elf_file *file) {
    struct symbol *kept = table->symbols.items;
    for (const struct symbol *next = kept + 1; next < table->symbols.items + table->symbols.count;
         next++) {
        if (next->address != kept->address)
            *++kept = *next;
        else if (is_better(table, file, next, kept))
            *kept = *next;
    }
    table->symbols.count = (size_t)(kept - table->symbols.items) + 1;
}

bool symbol_table_init(struct symbol_table *table, const struct elf_file *file,
                       uint32_t section_type) {
    *table = (struct symbol_table){0};
    Elf64_Shdr section;
    bool is_found =
        (elf_file_find_section(file, section_type, &section) &&
         elf_file_section(file, section.sh_link, &table->strings)) ||
        (section_type == SHT_DYNSYM && export_table_find(file, &section, &table->strings));
    if (!is_found || !add_symbols(table, file, &section) || table->symbols.count == 0 ||
        !key_sort(table->symbols.items, table->symbols.count, 2)) {
        symbol_table_deinit(table);
        return false;
    }
    drop_aliases(table, file);
    elf_file_drop_pages(file);
    return true;
}

void symbol_table_deinit(struct symbol_table *table) {
    VEC_DEINIT(&table->symbols);
}

const struct symbol *symbol_table_floor(const struct symbol_table *table, uint64_t address) {
    size_t low = 0;
    for (size_t high = table->symbols.count; low < high;) {
        size_t middle = (low + high) / 2;
        if (table->symbols.items[middle].address <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low > 0 ? &table->symbols.items[low - 1] : NULL;
}

bool symbol_table_name(const struct symbol_table *table, const struct elf_file *file,
                       const struct symbol *symbol, struct buffer *name) {
    name->size = 0;
    char piece[256];
    for (uint64_t at = symbol->name;
         at < table->strings.sh_size && at - symbol->name < LONGEST_NAME; at += sizeof piece) {
        size_t size = MIN(sizeof piece, table->strings.sh_size - at);
        if (!elf_file_read(file, piece, table->strings.sh_offset + at, size))
            break;
        size_t length = strnlen(piece, size);
        buffer_add(name, piece, length);
        if (length < size)
            return name->size > 0 && !name->failed;
    }
    return false;
}
