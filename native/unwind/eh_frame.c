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
    // Every linker writes its table in this encoding, or writes none.
    PE_TABLE = PE_DATA_RELATIVE | PE_SDATA4,
};

// The first bytes of an entry, which hold all but its program.
struct entry_head {
    uint8_t bytes[64];
    struct cursor cursor;
    uintptr_t base;     // of `bytes`
    uintptr_t end;      // of the entry
    size_t offset_size; // 8 in 64-bit DWARF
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
    uint32_t short_length;
    if (!memory_read(memory, &short_length, address, sizeof short_length))
        return false;
    uint64_t length = short_length;
    head->base = address + sizeof short_length;
    head->offset_size = short_length == UINT32_MAX ? 8 : 4;
    if (short_length == UINT32_MAX) {
        if (!memory_read(memory, &length, head->base, sizeof length) || length > UINT32_MAX)
            return false;
        head->base += sizeof length;
    }
    head->end = head->base + length;
    head->cursor = cursor_of(head->bytes, MIN(length, sizeof head->bytes));
    return memory_read(memory, head->bytes, head->base, head->cursor.size);
}

uintptr_t eh_frame_next(const struct memory *memory, uintptr_t address) {
    struct entry_head head;
    return read_head(memory, address, &head) ? head.end : 0;
}

// Reads an entry's first field. Returns where its common entry is, or 0 if it is one itself.
static uintptr_t read_link(struct entry_head *head, const struct eh_source *source) {
    if (!source->debug_frame) {
        uint64_t distance = cursor_unsigned(&head->cursor, 4);
        return distance ? head->base - distance : 0;
    }
    uint64_t offset = cursor_unsigned(&head->cursor, head->offset_size);
    return offset == (head->offset_size == 4 ? UINT32_MAX : UINT64_MAX)
               ? 0
               : source->debug_frame + offset;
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

static bool parse_cie(const struct memory *memory, const struct eh_source *source,
                      uintptr_t address, struct eh_entry *entry, bool *is_augmented) {
    struct entry_head head;
    struct cursor *cursor = &head.cursor;
    if (!address || !read_head(memory, address, &head) || read_link(&head, source))
        return false;
    uint8_t version = cursor_byte(cursor);
    const char *letters = (const char *)head.bytes + cursor->at;
    while (cursor_byte(cursor)) {
    }
    if (cursor->failed || (version != 1 && version != 3 && version != 4))
        return false;
    // The sizes of an address and of a segment selector.
    if (version == 4 && cursor_unsigned(cursor, 2) != sizeof(uintptr_t))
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
    } else if (letters[0] == 'S' && !letters[1]) { // in .debug_frame
        entry->is_signal_frame = true;
    } else if (letters[0]) {
        return false;
    }
    entry->initial_program = (struct eh_range){head.base + cursor->at, head.end};
    return !cursor->failed;
}

bool eh_frame_parse(const struct memory *memory, const struct eh_source *source, uintptr_t address,
                    struct eh_entry *entry) {
    *entry = (struct eh_entry){.pointer_encoding = PE_ABSOLUTE};
    struct entry_head head;
    struct cursor *cursor = &head.cursor;
    bool is_augmented;
    if (!read_head(memory, address, &head) ||
        !parse_cie(memory, source, read_link(&head, source), entry, &is_augmented))
        return false;
    bool is_relative = (entry->pointer_encoding & PE_RELATION) == PE_PC_RELATIVE;
    entry->code_shift = source->bias + (is_relative ? source->displacement : 0);
    entry->code.start =
        eh_read_pointer(cursor, entry->pointer_encoding, head.base) + entry->code_shift;
    entry->code.end =
        entry->code.start + eh_read_pointer(cursor, entry->pointer_encoding & PE_FORMAT, 0);
    if (is_augmented)
        cursor_take(cursor, cursor_uleb(cursor));
    entry->program = (struct eh_range){head.base + cursor->at, head.end};
    return !cursor->failed;
}

enum eh_status eh_frame_entry_for(const struct memory *memory, const struct eh_source *source,
                                  uintptr_t address, uintptr_t pc, struct eh_entry *entry) {
    if (!eh_frame_parse(memory, source, address, entry))
        return EH_MALFORMED;
    return pc >= entry->code.start && pc < entry->code.end ? EH_FOUND : EH_NOT_COVERED;
}

bool eh_frame_has_table(const struct memory *memory, uintptr_t eh_frame_hdr) {
    uint8_t header[4];
    return eh_frame_hdr && memory_read(memory, header, eh_frame_hdr, sizeof header) &&
           header[0] == 1 && header[3] == PE_TABLE;
}

enum eh_status eh_frame_find(const struct memory *memory, uintptr_t eh_frame_hdr, uintptr_t pc,
                             struct eh_entry *entry) {
    uint8_t header[12];
    if (!eh_frame_hdr)
        return EH_NOT_COVERED;
    if (!memory_read(memory, header, eh_frame_hdr, sizeof header) || header[0] != 1)
        return EH_MALFORMED;
    if (header[3] != PE_TABLE)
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
    return fde ? eh_frame_entry_for(memory, &(struct eh_source){0}, fde, pc, entry)
               : EH_NOT_COVERED;
}
