// Signal context.
#include "native/unwind/x86_64/instruction.h"

#include "native/base/cursor.h"

// What follows each opcode (Intel SDM, volume 2, appendix A):
//   .  nothing       m  ModRM                    x  invalid here     p  it is a prefix
//   b  imm8          B  ModRM, imm8              w  imm16            e  imm16, imm8
//   z  imm16 or 32   Z  ModRM, imm16 or 32       q  imm16, 32 or 64  o  a 64-bit address
//   j  rel32         g  ModRM, and an immediate only for TEST
static const char one_byte_forms[] = "mmmmbzxxmmmmbzxx"
                                     "mmmmbzxxmmmmbzxx"
                                     "mmmmbzpxmmmmbzpx"
                                     "mmmmbzpxmmmmbzpx"
                                     "pppppppppppppppp"
                                     "................"
                                     "xxxmppppzZbB...."
                                     "bbbbbbbbbbbbbbbb"
                                     "BZxBmmmmmmmmmmmm"
                                     "..........x....."
                                     "oooo....bz......"
                                     "bbbbbbbbqqqqqqqq"
                                     "BBw.xxBZe.w..bx."
                                     "mmmmxxx.mmmmmmmm"
                                     "bbbbbbbbjjxb...."
                                     "p.pp..gg......mm";
static const char two_byte_forms[] = "mmmmx.....x.xm.B"
                                     "mmmmmmmmmmmmmmmm"
                                     "mmmmxxxxmmmmmmmm"
                                     "......x.xxxxxxxx"
                                     "mmmmmmmmmmmmmmmm"
                                     "mmmmmmmmmmmmmmmm"
                                     "mmmmmmmmmmmmmmmm"
                                     "BBBBmmm.mmmmmmmm"
                                     "jjjjjjjjjjjjjjjj"
                                     "mmmmmmmmmmmmmmmm"
                                     "...mBmxx...mBmmm"
                                     "mmmmmmmmmmBmmmmm"
                                     "mmBmBBBm........"
                                     "mmmmmmmmmmmmmmmm"
                                     "mmmmmmmmmmmmmmmm"
                                     "mmmmmmmmmmmmmmmm";

enum {
    REX_B = 1,
    REX_X = 2,
    REX_R = 4,
    REX_W = 8,
    PAGE = 4096,
};

// Reads the opcode that starts with `first`, and returns its form.
static char read_opcode(struct cursor *cursor, uint8_t first, uint8_t *rex,
                        struct instruction *out) {
    out->is_vector = first == 0xc4 || first == 0xc5 || first == 0x62;
    if (out->is_vector) {
        uint8_t payload = cursor_byte(cursor);
        *rex = (uint8_t)~payload >> 5 & (first == 0xc5 ? REX_R : 7);
        out->map = first == 0xc5 ? 1 : payload & 7;
        if (first != 0xc5)
            *rex |= cursor_byte(cursor) >> 4 & REX_W;
        if (first == 0x62)
            cursor_byte(cursor);
        out->opcode = cursor_byte(cursor);
    } else if (first == 0x0f) {
        uint8_t second = cursor_byte(cursor);
        out->map = second == 0x38 ? 2 : second == 0x3a ? 3 : 1;
        out->opcode = out->map == 1 ? second : cursor_byte(cursor);
    } else {
        out->opcode = first;
        return one_byte_forms[first];
    }
    // Maps 5 and 6 hold half-precision operations; map 4 is APX, which we do not know.
    return (char)(out->map == 1 ? two_byte_forms[out->opcode] : "xxmBxmmx"[out->map]);
}

static void read_modrm(struct cursor *cursor, uint8_t rex, struct instruction *out) {
    uint8_t modrm = cursor_byte(cursor);
    uint8_t mode = modrm >> 6;
    uint8_t base = modrm & 7;
    out->reg = (modrm >> 3 & 7) | (rex & REX_R ? 8 : 0);
    out->is_memory = mode != 3;
    if (out->is_memory && base == 4) {
        uint8_t sib = cursor_byte(cursor);
        uint8_t index = (sib >> 3 & 7) | (rex & REX_X ? 8 : 0);
        out->index = index == 4 ? INSTRUCTION_NO_REGISTER : index;
        out->scale = (uint8_t)(1 << (sib >> 6));
        base = sib & 7;
    }
    bool has_no_base = mode == 0 && base == 5; // absolute, or relative to the pc
    out->base = has_no_base ? INSTRUCTION_NO_REGISTER : base | (rex & REX_B ? 8 : 0);
    if (has_no_base || mode == 1 || mode == 2)
        out->displacement = cursor_signed(cursor, mode == 1 ? 1 : 4);
}

static size_t immediate_size(char form, bool is_narrow, const struct instruction *instruction) {
    size_t operand = is_narrow && !instruction->is_wide ? 2 : 4;
    // clang-format off
    switch (form) {
    case 'b': case 'B': return 1;
    case 'w':           return 2;
    case 'e':           return 3;
    case 'j':           return 4;
    case 'o':           return 8;
    case 'z': case 'Z': return operand;
    case 'q':           return instruction->is_wide ? 8 : operand;
    case 'g':           return (instruction->reg & 7) > 1 ? 0 : instruction->opcode & 1 ? operand : 1;
    default:            return 0;
    }
    // clang-format on
}

static bool decode(struct cursor cursor, struct instruction *out) {
    *out = (struct instruction){.base = INSTRUCTION_NO_REGISTER, .index = INSTRUCTION_NO_REGISTER};
    uint8_t rex = 0;
    bool is_narrow = false;
    uint8_t byte;
    while (one_byte_forms[byte = cursor_byte(&cursor)] == 'p') {
        rex = (byte & 0xf0) == 0x40 ? byte : 0;
        is_narrow |= byte == 0x66;
    }
    char form = read_opcode(&cursor, byte, &rex, out);
    out->is_wide = rex & REX_W;
    out->opcode_register = (out->opcode & 7) | (rex & REX_B ? 8 : 0);
    if (form == 'm' || form == 'B' || form == 'Z' || form == 'g')
        read_modrm(&cursor, rex, out);
    size_t size = immediate_size(form, is_narrow, out);
    if (size > 0)
        out->immediate = cursor_signed(&cursor, size);
    out->length = (uint8_t)cursor.at;
    return form != 'x' && !cursor.failed;
}

bool instruction_decode(const struct memory *memory, uintptr_t address,
                        struct instruction *instruction) {
    uintptr_t words[2];
    size_t size = 15;
    if (!memory_read_word(memory, address, &words[0]) ||
        !memory_read_word(memory, address + 8, &words[1])) {
        size = MIN(size, PAGE - address % PAGE); // the code may end with its page, or its segment
        while (!memory_read(memory, words, address, size)) {
            if (!memory || --size == 0)
                return false;
        }
    }
    return decode(cursor_of(words, size), instruction);
}

bool instruction_follows_call(const struct memory *memory, uintptr_t address) {
    uintptr_t word;
    if (!memory_read_word(memory, address - sizeof word, &word))
        return false;
    const uint8_t *end = (const uint8_t *)(&word + 1);
    if (end[-5] == 0xe8)
        return true;
    for (size_t length = 2; length < sizeof word; length++) {
        struct instruction call;
        if (*(end - length) == 0xff && decode(cursor_of(end - length, length), &call) &&
            call.length == length && call.reg == 2)
            return true;
    }
    return false;
}
