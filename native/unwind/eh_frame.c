// Signal context.
#include "native/unwind/eh_frame.h"

// DW_EH_PE_*: the low half is the format, the high half what the value is relative to.
enum {
    PE_ABSOLUTE = 0x00,
    PE_ULEB = 0x01,
    PE_SIGNED = 0x08,
    PE_SLEB = 0x09,
    PE_SDATA4 = 0x0b,
    PE_FORMAT = 0x0f,
    PE_PC_RELATIVE = 0x10,
    PE_DATA_RELATIVE = 0x30,
    PE_RELATION = 0x70,
};

// The first bytes of an entry, which hold all but its program.
struct entry_head {
    uint8_t bytes[64];
    struct cursor cursor;
    uintptr_t base; // of `bytes`
    uintptr_t end;  // of the entry
};

uintptr_t eh_read_pointer(struct cursor *cursor, uint8_t encoding, uintptr_t base) {
    static const uint8_t sizes[8] = {8, 0, 2, 4, 8};
    uintptr_t origin = (encoding & PE_RELATION) == PE_PC_RELATIVE ? base + cursor->at : 0;
    uint8_t format = encoding & PE_FORMAT;
    size_t size = sizes[format & ~PE_SIGNED];
    if (format == PE_ULEB || format == PE_SLEB)
        return origin + cursor_leb(cursor, format == PE_SLEB);
    if (size == 0 || (encoding & PE_RELATION) > PE_PC_RELATIVE) {
        cursor->failed = true;
        return 0;
    }
    return origin + (format & PE_SIGNED ? (uintptr_t)cursor_signed(cursor, size)
                                        : cursor_unsigned(cursor, size));
}

static bool read_head(const struct memory *memory, uintptr_t address, struct entry_head *head) {
    uint32_t length;
    if (!memory_read(memory, &length, address, sizeof length) || length == UINT32_MAX)
        return false;
    head->base = address + sizeof length;
    head->end = head->base + length;
    head->cursor = cursor_of(head->bytes, MIN(length, sizeof head->bytes));
    return memory_read(memory, head->bytes, head->base, head->cursor.size);
}

static bool parse_augmentation(struct cursor *data, const char *letters, struct eh_entry *entry) {
    for (; *letters; letters++) {
        if (*letters == 'R')
            entry->pointer_encoding = cursor_byte(data);
        else if (*letters == 'S')
            entry->is_signal_frame = true;
        else if (*letters == 'L')
            cursor_byte(data);
        else if (*letters == 'P')
            eh_read_pointer(data, cursor_byte(data) & PE_FORMAT, 0);
        else
            return false;
    }
    return !data->failed;
}

static bool parse_cie(const struct memory *memory, uintptr_t address, struct eh_entry *entry,
                      bool *is_augmented) {
    struct entry_head head;
    struct cursor *cursor = &head.cursor;
    if (!read_head(memory, address, &head) || cursor_unsigned(cursor, 4) != 0)
        return false;
    uint8_t version = cursor_byte(cursor);
    const char *letters = (const char *)head.bytes + cursor->at;
    while (cursor_byte(cursor)) {
    }
    if (cursor->failed || (version != 1 && version != 3))
        return false;
    entry->code_alignment = cursor_uleb(cursor);
    entry->data_alignment = cursor_sleb(cursor);
    entry->return_register = version == 1 ? cursor_byte(cursor) : cursor_uleb(cursor);
    *is_augmented = letters[0] == 'z';
    if (*is_augmented) {
        uint64_t size = cursor_uleb(cursor);
        struct cursor data = cursor_of(cursor_take(cursor, size), size);
        if (cursor->failed || !parse_augmentation(&data, letters + 1, entry))
            return false;
    } else if (letters[0]) {
        return false;
    }
    entry->initial_program = (struct eh_range){head.base + cursor->at, head.end};
    return !cursor->failed;
}

static bool parse_fde(const struct memory *memory, uintptr_t address, struct eh_entry *entry) {
    *entry = (struct eh_entry){.pointer_encoding = PE_ABSOLUTE};
    struct entry_head head;
    struct cursor *cursor = &head.cursor;
    bool is_augmented;
    if (!read_head(memory, address, &head) ||
        !parse_cie(memory, head.base - cursor_unsigned(cursor, 4), entry, &is_augmented))
        return false;
    entry->code.start = eh_read_pointer(cursor, entry->pointer_encoding, head.base);
    entry->code.end =
        entry->code.start + eh_read_pointer(cursor, entry->pointer_encoding & PE_FORMAT, 0);
    if (is_augmented)
        cursor_take(cursor, cursor_uleb(cursor));
    entry->program = (struct eh_range){head.base + cursor->at, head.end};
    return !cursor->failed;
}

enum eh_status eh_frame_find(const struct memory *memory, uintptr_t eh_frame_hdr, uintptr_t pc,
                             struct eh_entry *entry) {
    uint8_t header[12];
    if (!eh_frame_hdr)
        return EH_NOT_COVERED;
    if (!memory_read(memory, header, eh_frame_hdr, sizeof header) || header[0] != 1)
        return EH_MALFORMED;
    // Every linker writes its table in this encoding, or writes none.
    if (header[3] != (PE_DATA_RELATIVE | PE_SDATA4))
        return EH_NOT_COVERED;
    struct cursor cursor = cursor_of(header, sizeof header);
    cursor_take(&cursor, 4);
    eh_read_pointer(&cursor, header[1], eh_frame_hdr);
    size_t count = eh_read_pointer(&cursor, header[2], eh_frame_hdr);
    if (cursor.failed)
        return EH_MALFORMED;

    uintptr_t fde = 0;
    for (size_t low = 0, high = count; low < high;) {
        size_t middle = low + (high - low) / 2;
        uintptr_t pair; // the offsets of the code and of its FDE
        if (!memory_read_word(memory, eh_frame_hdr + cursor.at + middle * sizeof pair, &pair))
            return EH_MALFORMED;
        if (eh_frame_hdr + (uintptr_t)(int32_t)pair <= pc) {
            fde = eh_frame_hdr + (uintptr_t)(int32_t)(pair >> 32);
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    if (!fde)
        return EH_NOT_COVERED;
    if (!parse_fde(memory, fde, entry))
        return EH_MALFORMED;
    return pc >= entry->code.start && pc < entry->code.end ? EH_FOUND : EH_NOT_COVERED;
}
