// A window that moves over a file or a pipe, gzipped or not.
#pragma once

#include <zlib.h>

#include "native/base/buffer.h"
#include "native/base/error.h"

enum {
    INPUT_LINE_LIMIT = 32 << 20,
    INPUT_WINDOW_LIMIT = 1 << 30 // for a chunk of JFR, and for a file that is read in one piece
};

struct input {
    gzFile file; // NULL once all is in `bytes`
    struct buffer bytes;
    size_t at;
    uint64_t line; // the number of the last one taken
    bool is_gzipped;
    uint64_t plain_size;  // of a regular file that is not gzipped; otherwise 0
    bool is_cut_short;    // the gzip stream lacks its end
    struct error failure; // why the input ended early; empty if it did not
};

#define AUTO_INPUT CLEANUP(input_deinit)

// The path `-` is standard input. Call input_deinit whatever the result.
bool input_open(struct input *input, const char *path, struct error *error);
void input_deinit(struct input *input);

// Reads on until the window has `size` bytes or the input ends, and returns how many it has, up to
// `size`. This moves the data.
size_t input_need(struct input *input, size_t size);
bool input_need_all(struct input *input, struct error *error);

static inline char *input_data(const struct input *input) {
    return input->bytes.data + input->at;
}

static inline size_t input_size(const struct input *input) {
    return input->bytes.size - input->at;
}

// Drops a byte order mark, and turns UTF-16 and UTF-32 into UTF-8.
bool input_decode_text(struct input *input, struct error *error);

// The next line without its end and trailing blanks, which the caller may change. NULL at the end,
// or with `failure` set.
char *input_line(struct input *input);

// An error that quotes the line just taken.
bool input_bad_line(const struct input *input, const char *line, const char *cause,
                    struct error *error);
