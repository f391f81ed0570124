#include "native/symbols/kernel_symbols.h"

#include <fcntl.h>
#include <string.h>

#include "native/base/key_sort.h"
#include "native/base/pages.h"

enum {
    // The file gives no sizes. Code this far past a symbol belongs to something that it does not
    // list.
    LONGEST_FUNCTION = 1 << 16,
    RUN = 16,
    // Both arrays are reserved whole: growing them on the heap would leave as much again behind.
    SYMBOL_LIMIT = 1 << 21,
    NAMES_LIMIT = 32 << 20,
};

struct reader {
    struct kernel_symbols *table;
    uint32_t place; // of the last name
    bool last_is_preamble;
    size_t last_size;
    char last[UINT8_MAX];
};

// Returns its place, or 0 for a name that does not fit.
static uint32_t add_name(struct reader *reader, const char *name, size_t size) {
    struct kernel_symbols *table = reader->table;
    if (size > sizeof reader->last || table->names_size + 2 + size > NAMES_LIMIT)
        return 0;
    size_t shared = 0;
    if (!reader->place || ++reader->place % RUN == 0)
        reader->place = (uint32_t)table->names_size * RUN;
    else
        while (shared < MIN(size, reader->last_size) && name[shared] == reader->last[shared])
            shared++;
    uint8_t *out = table->names + table->names_size;
    out[0] = (uint8_t)shared;
    out[1] = (uint8_t)(size - shared);
    memcpy(out + 2, name + shared, size - shared);
    table->names_size += 2 + size - shared;
    memcpy(reader->last, name, reader->last_size = size);
    return reader->place;
}

// Many kernels list a preamble before each function, as `__pfx_NAME` or `__cfi_NAME`. The function
// is taken to start there. Returns false for the function's own line, which then adds nothing.
static bool join_preamble(struct reader *reader, const char **name, size_t *size) {
    enum {
        PREFIX = 6
    };
    bool follows_preamble = reader->last_is_preamble;
    reader->last_is_preamble = *size > PREFIX && (memcmp(*name, "__pfx_", PREFIX) == 0 ||
                                                  memcmp(*name, "__cfi_", PREFIX) == 0);
    if (!reader->last_is_preamble)
        return !follows_preamble || *size != reader->last_size ||
               memcmp(*name, reader->last, *size) != 0;
    *name += PREFIX;
    *size -= PREFIX;
    return true;
}

// A line is `ADDRESS TYPE NAME`, and for a module `\t[MODULE]`.
static bool add_line(struct reader *reader, const char *line, const char *end) {
    enum {
        HALF = 8,
        TYPE_AT = 17,
        NAME_AT = 19
    };
    const char *name = line + NAME_AT;
    if (name >= end || memcmp(line, "ffffffff", HALF) != 0)
        return true;
    const char *tab = end[-1] == ']' ? memchr(name, '\t', (size_t)(end - name)) : NULL;
    size_t size = (size_t)((tab ? tab : end) - name);
    if (!join_preamble(reader, &name, &size))
        return true;
    uint64_t address = 0;
    for (const char *digit = line + HALF; digit < line + TYPE_AT - 1; digit++)
        address = address << 4 | (uint64_t)((*digit & 15) + (*digit > '9' ? 9 : 0));
    char type = line[TYPE_AT];
    uint64_t symbol = address << 32;
    if (type == 't' || type == 'T' || type == 'w' || type == 'W')
        symbol |= add_name(reader, name, size);

    // Of the symbols at one address, the last one counts, and a function before any other.
    struct kernel_symbols *table = reader->table;
    uint64_t *last = table->count > 0 ? &table->symbols[table->count - 1] : NULL;
    if (last && *last >> 32 == address) {
        *last = MAX(*last, symbol);
        return true;
    }
    if (table->count == SYMBOL_LIMIT)
        return false;
    table->first_count += table->first_count == table->count && (!last || *last < symbol);
    table->symbols[table->count++] = symbol;
    return true;
}

static bool add_lines(struct kernel_symbols *table, int fd) {
    enum {
        PIECE = 1 << 14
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
    return table->count > 0;
}

void kernel_symbols_init(struct kernel_symbols *table, const char *path) {
    *table = (struct kernel_symbols){.symbols = pages_reserve(SYMBOL_LIMIT * sizeof(uint64_t)),
                                     .names = pages_reserve(NAMES_LIMIT),
                                     .names_size = 1};
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (!table->symbols || !table->names || !add_lines(table, fd) ||
        !key_sort(table->symbols + table->first_count, table->count - table->first_count, 1))
        kernel_symbols_deinit(table);
}

void kernel_symbols_deinit(struct kernel_symbols *table) {
    pages_release(table->symbols, SYMBOL_LIMIT * sizeof(uint64_t));
    pages_release(table->names, NAMES_LIMIT);
    *table = (struct kernel_symbols){0};
}

// The last symbol at or before `address`, among those from `low` to before `high`; or 0.
static uint64_t floor_of(const uint64_t *symbols, size_t low, size_t high, uint32_t address) {
    uint64_t found = 0;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (symbols[middle] >> 32 <= address) {
            found = symbols[middle];
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return found;
}

const char *kernel_symbols_find(struct kernel_symbols *table, uint64_t address) {
    uint64_t first = floor_of(table->symbols, 0, table->first_count, (uint32_t)address);
    uint64_t later = floor_of(table->symbols, table->first_count, table->count, (uint32_t)address);
    uint64_t found = MAX(first, later);
    uint32_t place = (uint32_t)found;
    if (!place || address >> 32 != UINT32_MAX ||
        (uint32_t)address - (found >> 32) >= LONGEST_FUNCTION)
        return NULL;
    const uint8_t *name = table->names + place / RUN;
    for (uint32_t i = 0; i <= place % RUN; i++, name += 2 + name[1]) {
        memcpy(table->found + name[0], name + 2, name[1]);
        table->found[name[0] + name[1]] = '\0';
    }
    return table->found;
}
