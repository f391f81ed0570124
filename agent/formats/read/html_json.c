#include "agent/formats/read/html_json.h"

#include <string.h>

// Skips white space. Gives 0 at the end.
static uint8_t peek(struct cursor *json) {
    while (cursor_left(json) > 0 && json->data[json->at] && strchr(" \t\r\n", json->data[json->at]))
        json->at++;
    return cursor_left(json) > 0 && !json->failed ? json->data[json->at] : 0;
}

static bool take(struct cursor *json, char wanted) {
    bool found = peek(json) == (uint8_t)wanted;
    json->at += found;
    return found;
}

static void skip_string(struct cursor *json) {
    json->at++;
    for (uint8_t byte; (byte = cursor_byte(json)) != '"' && !json->failed;)
        if (byte == '\\')
            cursor_byte(json);
}

struct cursor html_json_skip(struct cursor *json) {
    peek(json);
    size_t start = json->at;
    for (size_t depth = 0; !json->failed;) {
        uint8_t byte = peek(json);
        bool closes = byte == ']' || byte == '}';
        if (depth == 0 && (closes || byte == ','))
            break;
        if (byte == '"')
            skip_string(json);
        else if (cursor_byte(json) == 0)
            json->failed = true;
        depth += byte == '[' || byte == '{';
        depth -= closes;
    }
    return cursor_of(json->data + start, json->at - start);
}

int64_t html_json_integer(struct cursor *json) {
    int sign = take(json, '-') ? -1 : 1;
    int64_t value = 0;
    size_t digits = 0;
    for (uint8_t byte; (byte = peek(json)) >= '0' && byte <= '9'; json->at++, digits++)
        json->failed = __builtin_mul_overflow(value, 10, &value) ||
                       __builtin_add_overflow(value, sign * (byte - '0'), &value);
    json->failed |= digits == 0;
    return value;
}

// Surrogates come out as the JVM writes them, which the string pool joins.
static void add_code_unit(struct cursor *json, struct buffer *text) {
    static const char digits[] = "0123456789abcdef";
    unsigned code = 0;
    for (int i = 0; i < 4; i++) {
        const char *digit = strchr(digits, cursor_byte(json) | 0x20);
        json->failed |= !digit;
        code = code << 4 | (digit ? (unsigned)(digit - digits) : 0);
    }
    if (code >= 0x800)
        buffer_add_byte(text, (int)(0xe0 | code >> 12));
    if (code >= 0x80)
        buffer_add_byte(text, (int)((code >= 0x800 ? 0x80 : 0xc0) | (code >> 6 & 0x3f)));
    buffer_add_byte(text, (int)(code >= 0x80 ? 0x80 | (code & 0x3f) : code));
}

void html_json_string(struct cursor *json, struct buffer *text) {
    static const char letters[] = "\"\\/bfnrt";
    text->size = 0;
    json->failed |= !take(json, '"');
    for (uint8_t byte; !json->failed && (byte = cursor_byte(json)) != '"';) {
        if (byte != '\\') {
            buffer_add_byte(text, byte);
        } else if ((byte = cursor_byte(json)) == 'u') {
            add_code_unit(json, text);
        } else if (byte && strchr(letters, byte)) {
            buffer_add_byte(text, "\"\\/\b\f\n\r\t"[strchr(letters, byte) - letters]);
        } else {
            json->failed = true;
        }
    }
}

bool html_json_next(struct cursor *json, const char *brackets, bool is_first) {
    if (is_first)
        json->failed |= !take(json, brackets[0]);
    if (take(json, brackets[1]))
        return false;
    if (!is_first)
        json->failed |= !take(json, ',');
    return !json->failed;
}

void html_json_name(struct cursor *json, struct buffer *name) {
    html_json_string(json, name);
    json->failed |= !take(json, ':');
}
