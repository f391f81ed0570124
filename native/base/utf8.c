#include "native/base/utf8.h"

enum {
    REPLACEMENT = 0xfffd,
    HIGH_SURROGATES = 0xd800,
    LOW_SURROGATES = 0xdc00
};

// Decodes one sequence, surrogates included, and returns its length.
static size_t decode(const uint8_t *bytes, size_t size, uint32_t *code) {
    static const uint32_t smallest[] = {0, 1, 0x80, 0x800, 0x10000};
    size_t length = bytes[0] < 0x80 ? 1 : (size_t)__builtin_clz(~((uint32_t)bytes[0] << 24));
    *code = REPLACEMENT;
    if ((bytes[0] & 0xc0) == 0x80 || length > 4 || length > size)
        return 1;
    uint32_t value = length == 1 ? bytes[0] : bytes[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 1;
        value = value << 6 | (bytes[i] & 0x3f);
    }
    if (value >= smallest[length] && value <= 0x10ffff)
        *code = value;
    return length;
}

static void encode(struct buffer *out, uint32_t code) {
    static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
    int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    buffer_add_byte(out, (int)(leads[more] | code >> 6 * more));
    while (more-- > 0)
        buffer_add_byte(out, (int)(0x80 | (code >> 6 * more & 0x3f)));
}

void utf8_add_valid(struct buffer *out, const char *text, size_t size) {
    const uint8_t *bytes = (const uint8_t *)text;
    size_t at = 0;
    while (at < size && bytes[at] < 0x80)
        at++;
    buffer_add(out, text, at);
    while (at < size) {
        uint32_t code;
        at += decode(bytes + at, size - at, &code);
        if ((code & ~0x3ffU) == HIGH_SURROGATES && at < size) {
            uint32_t low;
            size_t length = decode(bytes + at, size - at, &low);
            if ((low & ~0x3ffU) == LOW_SURROGATES) {
                code = 0x10000 + ((code & 0x3ff) << 10 | (low & 0x3ff));
                at += length;
            }
        }
        encode(out, (code & ~0x7ffU) == HIGH_SURROGATES ? REPLACEMENT : code);
    }
}
