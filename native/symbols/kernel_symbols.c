#include "native/symbols/kernel_symbols.h"

#include <stdio.h>
#include <string.h>

// The file gives no sizes. Code this far past a symbol belongs to something that it does not list.
enum {
    LONGEST_FUNCTION = 1 << 16
};

static int compare_symbols(const void *left, const void *right) {
    const struct kernel_symbol *a = left;
    const struct kernel_symbol *b = right;
    if (a->address != b->address)
        return a->address < b->address ? -1 : 1;
    return (a->name > b->name) - (a->name < b->name);
}

// A line is `ADDRESS TYPE NAME`, and for a module `\t[MODULE]`.
static bool add_line(struct kernel_symbols *table, const char *line) {
    char *rest;
    struct kernel_symbol symbol = {.address = strtoull(line, &rest, 16)};
    if (symbol.address == 0 || strlen(rest) < 4)
        return true;
    const char *name = rest + 3;
    if (strncmp(name, "__pfx_", 6) == 0) // padding before each function: half of all the symbols
        return true;
    if (strchr("tTwW", rest[1])) {
        symbol.name = (uint32_t)table->names.size;
        buffer_add(&table->names, name, strcspn(name, "\t\n"));
        buffer_add_byte(&table->names, '\0');
    }
    return !table->names.failed && VEC_PUSH(&table->symbols, symbol);
}

void kernel_symbols_init(struct kernel_symbols *table, const char *path) {
    *table = (struct kernel_symbols){0};
    FILE *file = fopen(path, "re");
    if (!file)
        return;
    buffer_add_byte(&table->names, '\0');
    bool complete = true;
    for (char line[1024]; complete && fgets(line, sizeof line, file);)
        complete = add_line(table, line);
    fclose(file);
    if (!complete || table->symbols.count == 0)
        kernel_symbols_deinit(table);
    else
        qsort(table->symbols.items, table->symbols.count, sizeof(struct kernel_symbol),
              compare_symbols);
}

void kernel_symbols_deinit(struct kernel_symbols *table) {
    VEC_DEINIT(&table->symbols);
    buffer_deinit(&table->names);
}

const char *kernel_symbols_find(const struct kernel_symbols *table, uint64_t address) {
    const struct kernel_symbol *found = NULL;
    for (size_t low = 0, high = table->symbols.count; low < high;) {
        size_t middle = (low + high) / 2;
        if (table->symbols.items[middle].address <= address) {
            found = &table->symbols.items[middle];
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    bool covered = found && found->name && address - found->address < LONGEST_FUNCTION;
    return covered ? table->names.data + found->name : NULL;
}
