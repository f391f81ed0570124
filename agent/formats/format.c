#include "agent/formats/format.h"

#include <string.h>
#include <strings.h>

static const struct format formats[] = {
    {"text", {NULL}, text_render},
    {"flamegraph", {".html", ".htm"}, html_render},
    {"collapsed", {".collapsed", ".folded"}, collapsed_render},
    {"jfr", {".jfr"}, jfr_render, true},
    {"summary", {NULL}, summary_render},
};

const struct format *format_by_name(const char *name) {
    for (size_t i = 0; i < ARRAY_LEN(formats); i++)
        if (strcasecmp(name, formats[i].name) == 0)
            return &formats[i];
    return NULL;
}

const struct format *format_by_path(const char *path) {
    const char *extension = strrchr(path, '.');
    for (size_t i = 0; extension && i < ARRAY_LEN(formats); i++)
        for (size_t j = 0; j < ARRAY_LEN(formats[i].extensions); j++)
            if (formats[i].extensions[j] && strcasecmp(extension, formats[i].extensions[j]) == 0)
                return &formats[i];
    return &formats[0];
}

void format_add_on_one_line(struct buffer *out, const char *text, bool reserved) {
    for (const unsigned char *at = (const unsigned char *)text; *at; at++)
        buffer_add_byte(out, *at < ' ' || *at == 0x7f ? ' ' : *at == ';' && reserved ? '|' : *at);
}
