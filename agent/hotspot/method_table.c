// Signal context.
#include "agent/hotspot/method_table.h"

#include "agent/hotspot/stream.h"
#include "native/base/hash.h"

enum {
    WORD = sizeof(uintptr_t),
    LONG_LINE_ENTRY = 0xff,  // its bci and line follow; others hold both in one byte
    JAVA_MODIFIERS = 0x1dff, // the class file's; the JVM keeps its own bits beside them
};

struct text {
    uintptr_t address;
    uint16_t size;
};

struct method_parts {
    struct text class_name;
    struct text name;
    struct text signature;
    uintptr_t lines; // 0 if there are none
};

static struct text symbol_text(const struct layout *layout, uintptr_t symbol) {
    return (struct text){symbol + layout->symbol_body,
                         (uint16_t)guard_small(symbol + layout->symbol_length, 2)};
}

static struct text pool_text(const struct layout *layout, uintptr_t pool, uint32_t index) {
    if (index == 0 || index >= (uint32_t)guard_int(pool + layout->pool_length))
        return (struct text){0};
    return symbol_text(layout, guard_word(pool + layout->pool_size + (uintptr_t)index * WORD));
}

// Reads whole aligned words, so as never to touch the page after the text.
static uint64_t hash_text(uint64_t hash, struct text text) {
    uintptr_t end = text.address + text.size;
    // A garbage address may be the very last, so that `at` wraps round.
    for (uintptr_t at = text.address & -(uintptr_t)WORD; (intptr_t)(end - at) > 0; at += WORD) {
        uint64_t word = guard_word(at);
        if (end - at < WORD)
            word &= ~(UINT64_MAX << 8 * (end - at));
        if (at < text.address)
            word >>= 8 * (text.address - at);
        hash = hash_add(hash, word);
    }
    return hash;
}

// A table ends in a zero. So does the first bci of one that starts with a long entry, and rarely a
// later number, after which the rest goes unseen. Decoding it would cost several times as much.
static uint64_t hash_lines(uint64_t hash, uintptr_t lines) {
    enum {
        LONGEST_TABLE = 1024
    };
    const uint64_t ones = UINT64_MAX / 0xff;
    uintptr_t search_start = lines + (guard_small(lines, 1) == LONG_LINE_ENTRY ? 2 : 0);
    uintptr_t at = lines & -(uintptr_t)WORD;
    for (size_t i = 0; i < LONGEST_TABLE / WORD; i++, at += WORD) {
        uint64_t word = guard_word(at);
        hash = hash_add(hash, at < lines ? word >> 8 * (lines - at) : word);
        if (at + WORD <= search_start)
            continue;
        if (at < search_start)
            word |= ~(UINT64_MAX << 8 * (search_start - at));
        if ((word - ones) & ~word & ones << 7) // it has a zero byte
            break;
    }
    return hash;
}

// Decodes a line table into `lines`, or only counts if that is NULL.
static uint32_t decode_lines(const struct layout *layout, uintptr_t address,
                             struct method_line *lines, uint32_t limit) {
    struct stream stream = {address, layout->stream_bias};
    uint32_t count = 0;
    uint32_t bci = 0;
    uint32_t line = 0;
    for (uint8_t step; address && count < limit && (step = stream_byte(&stream)); count++) {
        bci += step == LONG_LINE_ENTRY ? stream_signed(&stream) : step >> 3U;
        line += step == LONG_LINE_ENTRY ? stream_signed(&stream) : step & 7U;
        if (lines)
            lines[count] = (struct method_line){(uint16_t)bci, (uint16_t)line};
    }
    return count;
}

uint32_t method_table_reserve(struct record_table *table, const struct method_record *sizes) {
    uint32_t id = record_table_reserve(
        table, sizeof *sizes + sizes->line_count * sizeof sizes->lines[0] + sizes->class_size +
                   sizes->name_size + sizes->signature_size);
    if (id)
        *(struct method_record *)record_table_data(table, id) = *sizes;
    return id;
}

static uint32_t add(struct record_table *table, const struct layout *layout,
                    const struct method_parts *parts, uint16_t modifiers, uint64_t hash) {
    unsigned failures = guard_failures;
    struct method_record sizes = {parts->class_name.size, parts->name.size, parts->signature.size,
                                  modifiers, decode_lines(layout, parts->lines, NULL, UINT16_MAX)};
    uint32_t id = method_table_reserve(table, &sizes);
    if (!id)
        return 0;
    struct method_record *record = record_table_data(table, id);
    decode_lines(layout, parts->lines, record->lines, record->line_count);
    bool copied =
        guard_copy(method_record_class(record), parts->class_name.address, record->class_size) &&
        guard_copy(method_record_name(record), parts->name.address, record->name_size) &&
        guard_copy(method_record_signature(record), parts->signature.address,
                   record->signature_size);
    return copied && guard_failures == failures ? record_table_publish(table, id, hash) : 0;
}

bool method_table_intern(struct record_table *table, const struct layout *layout, uintptr_t method,
                         struct method_view *view) {
    if (!method || method % WORD != 0)
        return false;
    uintptr_t constant = guard_word(method + layout->method_const);
    uintptr_t pool = constant ? guard_word(constant + layout->const_pool) : 0;
    uintptr_t holder = pool ? guard_word(pool + layout->pool_holder) : 0;
    if (!holder)
        return false;
    // A redefined class, and a method handle intrinsic, has more than one pool.
    uintptr_t holder_pool = guard_word(holder + layout->class_pool);
    if (holder_pool != pool && guard_word(holder_pool + layout->pool_holder) != holder)
        return false;

    *view = (struct method_view){.method = method,
                                 .code = constant + layout->const_size,
                                 .code_size = guard_small(constant + layout->const_code_size, 2)};
    bool has_lines = guard_small(constant + layout->const_flags, 2) & layout->const_has_lines;
    struct method_parts parts = {
        .class_name = symbol_text(layout, guard_word(holder + layout->class_name)),
        .name = pool_text(layout, pool, guard_small(constant + layout->const_name_index, 2)),
        .signature =
            pool_text(layout, pool, guard_small(constant + layout->const_signature_index, 2)),
        .lines = has_lines ? view->code + view->code_size : 0,
    };
    if (!parts.class_name.size || !parts.name.size || !parts.signature.size ||
        guard_small(parts.signature.address, 1) != '(')
        return false;

    // After an unload another method can get the same address, so the identity takes in the
    // content.
    uint64_t hash = hash_add(hash_add(method, parts.signature.address),
                             (uint64_t)view->code_size << 16 | parts.signature.size);
    hash = hash_text(hash_text(hash, parts.class_name), parts.name);
    if (parts.lines)
        hash = hash_lines(hash, parts.lines);
    view->id = record_table_find(table, hash);
    if (!view->id)
        view->id = add(table, layout, &parts,
                       guard_small(method + layout->method_access, 2) & JAVA_MODIFIERS, hash);
    return true;
}

uint32_t method_table_intern_stub(struct record_table *table, uintptr_t name) {
    enum {
        LONGEST_NAME = 128
    };
    struct method_parts parts = {.name.address = name};
    while (parts.name.size < LONGEST_NAME && guard_small(name + parts.name.size, 1))
        parts.name.size++;
    uint64_t hash = hash_text(0, parts.name);
    uint32_t id = record_table_find(table, hash);
    return id ? id : add(table, &(struct layout){0}, &parts, 0, hash);
}
