#include "agent/formats/format.h"

#include <string.h>
#include <strings.h>
#include <zlib.h>

#include "agent/formats/html.h"
#include "native/base/utf8.h"

static const struct format formats[] = {
    {"text", {NULL}, text_render},
    {"flamegraph", {".html", ".htm"}, html_render},
    {"tree", {NULL}, html_render_tree},
    {"collapsed", {".collapsed", ".folded"}, collapsed_render},
    {"jfr", {".jfr"}, jfr_render, true},
    {"pprof", {".pb.gz", ".pprof"}, pprof_render, .is_gzipped = true},
    {"svg", {".svg"}, svg_render},
    {"firefox", {".json.gz"}, firefox_render, true, true},
    {"summary", {".summary"}, summary_render},
};

const struct format *format_by_name(const char *name) {
    for (size_t i = 0; i < ARRAY_LEN(formats); i++)
        if (strcasecmp(name, formats[i].name) == 0)
            return &formats[i];
    return NULL;
}

static bool has_extension(const char *path, const char *extension) {
    return extension && strlen(path) >= strlen(extension) &&
           strcasecmp(path + strlen(path) - strlen(extension), extension) == 0;
}

const struct format *format_by_path(const char *path) {
    for (size_t i = 0; i < ARRAY_LEN(formats); i++)
        for (size_t j = 0; j < ARRAY_LEN(formats[i].extensions); j++)
            if (has_extension(path, formats[i].extensions[j]))
                return &formats[i];
    return &formats[0];
}

void format_add_on_one_line(struct buffer *out, const char *text, bool reserved) {
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        // Some readers also end a line at U+0085, U+2028 and U+2029, and terminals obey U+009B.
        size_t more = at[0] == 0xc2 && (at[1] & 0xe0) == 0x80                 ? 1
                      : at[0] == 0xe2 && at[1] == 0x80 && (at[2] | 1) == 0xa9 ? 2
                                                                              : 0;
        buffer_add_byte(out, *at < ' ' || *at == 0x7f || more ? ' '
                             : *at == ';' && reserved         ? '|'
                                                              : *at);
        at += more;
    }
}

void format_add_line(struct buffer *out, const char *text) {
    format_add_on_one_line(out, text, false);
    buffer_add_byte(out, '\n');
}

void format_add_json(struct buffer *out, const char *text) {
    buffer_add_byte(out, '"');
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        if (*at < ' ' || *at == '"' || *at == '\\')
            buffer_printf(out, "\\u%04x", *at);
        else
            buffer_add_byte(out, *at);
    }
    buffer_add_byte(out, '"');
}

bool format_add_gzipped(struct buffer *out, const struct buffer *plain) {
    enum {
        LEVEL = 4,
        GZIP_WINDOW = 16 + MAX_WBITS,
        MEMORY_LEVEL = 8
    };
    z_stream stream = {.next_in = (Bytef *)plain->data};
    if (plain->failed || deflateInit2(&stream, LEVEL, Z_DEFLATED, GZIP_WINDOW, MEMORY_LEVEL,
                                      Z_DEFAULT_STRATEGY) != Z_OK)
        return false;
    int status = Z_OK;
    while (status == Z_OK) {
        Bytef piece[4096];
        size_t left = plain->size - stream.total_in;
        stream.avail_in = (uInt)MIN(left, UINT32_MAX);
        stream.next_out = piece;
        stream.avail_out = sizeof piece;
        status = deflate(&stream, left == stream.avail_in ? Z_FINISH : Z_NO_FLUSH);
        buffer_add(out, piece, sizeof piece - stream.avail_out);
    }
    deflateEnd(&stream);
    return status == Z_STREAM_END && !out->failed;
}

void format_add_title(struct buffer *out, const struct profile *profile, uint32_t event,
                      const struct format_options *options) {
    const char *name = event ? profile_text(profile, profile_event(profile, event)->name) : "";
    if (options->title)
        utf8_add_valid(out, options->title, strlen(options->title));
    else if (!*name || strcmp(name, PROFILE_UNKNOWN_EVENT) == 0)
        buffer_add_text(out, "Profile");
    else
        buffer_printf(out, "%s profile", strcmp(name, "cpu") == 0 ? "CPU" : name);
}
