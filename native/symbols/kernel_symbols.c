#include "native/symbols/kernel_symbols.h"

#include <fcntl.h>
#include <string.h>

#include "native/base/key_sort.h"

// The file gives no sizes. Code this far past a symbol belongs to something that it does not list.
enum {
    LONGEST_FUNCTION = 1 << 16,
    RUN = 16
};

struct reader {
    struct kernel_symbols *table;
    uint32_t place; // of the last name
    size_t last_size;
    char last[UINT8_MAX];
};

// Returns its place, or 0 for a name that is too long.
static uint32_t add_name(struct reader *reader, const char *name, size_t size) {
    struct buffer *names = &reader->table->names;
    if (size > sizeof reader->last)
        return 0;
    size_t shared = 0;
    if (!reader->place || ++reader->place % RUN == 0)
        reader->place = (uint32_t)names->size * RUN;
    else
        while (shared < MIN(size, reader->last_size) && name[shared] == reader->last[shared])
            shared++;
    buffer_add(names, (uint8_t[]){(uint8_t)shared, (uint8_t)(size - shared)}, 2);
    buffer_add(names, name + shared, size - shared);
    memcpy(reader->last, name, reader->last_size = size);
    return reader->place;
}

// A line is `ADDRESS TYPE NAME`, and for a module `\t[MODULE]`.
static bool add_line(struct reader *reader, const char *line, const char *end) {
    enum {
        TYPE_AT = 17,
        NAME_AT = 19
    };
    const char *name = line + NAME_AT;
    if (name >= end || strncmp(name, "__pfx_", 6) == 0) // padding before each function
        return true;
    uint64_t address = 0;
    for (const char *digit = line; digit < line + TYPE_AT - 1; digit++)
        address = address << 4 | (uint64_t)((*digit & 15) + (*digit > '9' ? 9 : 0));
    if (address >> 32 != UINT32_MAX)
        return true;
    const char *tab = memchr(name, '\t', (size_t)(end - name));
    uint32_t place = strchr("tTwW", line[TYPE_AT])
                         ? add_name(reader, name, (size_t)((tab ? tab : end) - name))
                         : 0;
    // Of the symbols at one address, the last one counts, and a function before any other.
    __typeof__(&reader->table->symbols) symbols = &reader->table->symbols;
    uint64_t *last = symbols->count > 0 ? &symbols->items[symbols->count - 1] : NULL;
    if (!last || *last >> 32 != (uint32_t)address)
        return VEC_PUSH(symbols, address << 32 | place);
    *last = MAX(*last, address << 32 | place);
    return true;
}

static bool add_lines(struct kernel_symbols *table, int fd) {
    enum {
        PIECE = 1 << 16
    };
    AUTO_FREE char *text = malloc(PIECE);
    struct reader reader = {table};
    size_t kept = 0;
    for (ssize_t size; text && (size = read(fd, text + kept, PIECE - kept)) > 0;) {
        const char *line = text;
        const char *limit = text + kept + size;
        for (const char *end; (end = memchr(line, '\n', (size_t)(limit - line))); line = end + 1)
            if (!add_line(&reader, line, end))
                return false;
        memmove(text, line, kept = (size_t)(limit - line));
    }
    return table->symbols.count > 0 && !table->names.failed;
}

void kernel_symbols_init(struct kernel_symbols *table, const char *path) {
    *table = (struct kernel_symbols){0};
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    buffer_add_byte(&table->names, '\0');
    if (!add_lines(table, fd) || !key_sort(table->symbols.items, table->symbols.count, 1))
        kernel_symbols_deinit(table);
}

void kernel_symbols_deinit(struct kernel_symbols *table) {
    VEC_DEINIT(&table->symbols);
    buffer_deinit(&table->names);
}

const char *kernel_symbols_find(struct kernel_symbols *table, uint64_t address) {
    uint64_t found = 0;
    for (size_t low = 0, high = table->symbols.count; low < high;) {
        size_t middle = (low + high) / 2;
        if (table->symbols.items[middle] >> 32 <= (uint32_t)address) {
            found = table->symbols.items[middle];
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    uint32_t place = (uint32_t)found;
    if (!place || address >> 32 != UINT32_MAX ||
        (uint32_t)address - (found >> 32) >= LONGEST_FUNCTION)
        return NULL;
    const uint8_t *name = (const uint8_t *)table->names.data + place / RUN;
    for (uint32_t i = 0; i <= place % RUN; i++, name += 2 + name[1]) {
        memcpy(table->found + name[0], name + 2, name[1]);
        table->found[name[0] + name[1]] = '\0';
    }
    return table->found;
}
