#include "native/trace/functions.h"

#include <string.h>

#include "native/base/hash.h"
#include "native/base/idmap.h"
#include "native/symbols/symbol_table.h"

// symbol_table_init keeps one name for an address, and the user may know another.
struct symbol_reader {
    const struct elf_file *file;
    Elf64_Shdr section;
    struct symbol_table names;
    size_t next;
    Elf64_Sym symbol;
    struct buffer name;
};

static void reader_deinit(struct symbol_reader *reader) {
    buffer_deinit(&reader->name);
}

static bool reader_init(struct symbol_reader *reader, const struct elf_file *file, uint32_t type) {
    *reader = (struct symbol_reader){.file = file};
    return elf_file_find_section(file, type, &reader->section) &&
           elf_file_section(file, reader->section.sh_link, &reader->names.strings);
}

static bool read_next_function(struct symbol_reader *reader) {
    Elf64_Sym *symbol = &reader->symbol;
    while (reader->next < reader->section.sh_size / sizeof *symbol &&
           elf_file_read(reader->file, symbol,
                         reader->section.sh_offset + reader->next++ * sizeof *symbol,
                         sizeof *symbol)) {
        unsigned type = ELF64_ST_TYPE(symbol->st_info);
        if ((type == STT_FUNC || type == STT_GNU_IFUNC) && symbol->st_shndx != SHN_UNDEF &&
            symbol_table_name(&reader->names, reader->file,
                              &(struct symbol){.name = symbol->st_name}, &reader->name))
            return true;
    }
    return false;
}

static int compare_addresses(const void *left, const void *right) {
    uint64_t a = ((const struct found_function *)left)->address;
    uint64_t b = ((const struct found_function *)right)->address;
    return (a > b) - (a < b);
}

static int compare_functions(const void *left, const void *right) {
    const struct found_function *a = left;
    const struct found_function *b = right;
    if (a->address != b->address)
        return compare_addresses(a, b);
    if (a->pattern != b->pattern)
        return a->pattern < b->pattern ? -1 : 1;
    size_t a_underscores = strspn(a->name, "_");
    size_t b_underscores = strspn(b->name, "_");
    return a_underscores != b_underscores ? (a_underscores < b_underscores ? -1 : 1)
                                          : strcmp(a->name, b->name);
}

static void drop_aliases(found_functions *found) {
    size_t kept = 0;
    VEC_EACH (function, found) {
        if (kept > 0 && found->items[kept - 1].address == function->address)
            free(function->name);
        else
            found->items[kept++] = *function;
    }
    found->count = kept;
}

bool functions_find(found_functions *found, const struct elf_file *file, uint32_t section_type,
                    const struct trace_pattern *patterns, size_t pattern_count) {
    CLEANUP(reader_deinit) struct symbol_reader reader;
    if (!reader_init(&reader, file, section_type))
        return false;
    AUTO_BUFFER struct buffer name = {0};
    struct idmap cold_parts = {0}; // their addresses, by the symbol of their function
    while (read_next_function(&reader)) {
        const char *symbol = buffer_text(&reader.name);
        const char *cold = strstr(symbol, ".cold");
        uint64_t key = hash_bytes(0, symbol, cold ? (size_t)(cold - symbol) : strlen(symbol));
        uint32_t pattern = 0;
        while (pattern < pattern_count &&
               !trace_pattern_fits_symbol(&patterns[pattern], symbol, &name))
            pattern++;
        if (pattern == pattern_count)
            continue;
        if (cold) {
            if (reader.symbol.st_value <= UINT32_MAX)
                idmap_put(&cold_parts, key, (uint32_t)reader.symbol.st_value);
            continue;
        }
        struct found_function function = {.address = reader.symbol.st_value,
                                          .size = reader.symbol.st_size,
                                          .cold_address = key, // until all parts are known
                                          .pattern = pattern,
                                          .is_indirect =
                                              ELF64_ST_TYPE(reader.symbol.st_info) == STT_GNU_IFUNC,
                                          .is_method = strncmp(symbol, "Java_", 5) == 0,
                                          .name = strdup(buffer_text(&name))};
        if (!function.name || !VEC_PUSH(found, function))
            free(function.name);
    }
    VEC_EACH (function, found)
        function->cold_address = idmap_get(&cold_parts, function->cold_address);
    idmap_deinit(&cold_parts);
    if (found->count > 0)
        qsort(found->items, found->count, sizeof *found->items, compare_functions);
    drop_aliases(found);
    return true;
}

void functions_search(found_functions *found, const struct image *image,
                      const struct debug_folders *folders, const struct trace_pattern *patterns,
                      size_t pattern_count) {
    if (functions_find(found, &image->file, SHT_SYMTAB, patterns, pattern_count))
        return;
    CLEANUP(elf_file_close) struct elf_file debug = {0};
    AUTO_BUFFER struct buffer stale = {0};
    if (!debug_file_open(&debug, image, &image->file, folders, &stale) ||
        !functions_find(found, &debug, SHT_SYMTAB, patterns, pattern_count))
        functions_find(found, &image->file, SHT_DYNSYM, patterns, pattern_count);
}

void functions_deinit(found_functions *found) {
    VEC_EACH (function, found)
        free(function->name);
    VEC_DEINIT(found);
}

struct found_function *functions_at(const found_functions *found, uint64_t address) {
    struct found_function key = {.address = address};
    return found->count ? bsearch(&key, found->items, found->count, sizeof key, compare_addresses)
                        : NULL;
}

uint64_t functions_find_export(const struct elf_file *file, const char *symbol) {
    CLEANUP(reader_deinit) struct symbol_reader reader;
    for (bool has_table = reader_init(&reader, file, SHT_DYNSYM);
         has_table && read_next_function(&reader);)
        if (reader.symbol.st_info == ELF64_ST_INFO(STB_GLOBAL, STT_FUNC) &&
            strcmp(buffer_text(&reader.name), symbol) == 0)
            return reader.symbol.st_value;
    return 0;
}
