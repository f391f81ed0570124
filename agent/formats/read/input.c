#include "agent/formats/read/input.h"

#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#include "native/base/utf8.h"

enum {
    STEP = 1 << 18
};

bool input_open(struct input *input, const char *path, struct error *error) {
    *input = (struct input){0};
    int fd = strcmp(path, "-") == 0 ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (fd < 0)
        return error_set(error, "%s", strerror(errno));
    if (fstat(fd, &status) != 0 || S_ISDIR(status.st_mode) || !(input->file = gzdopen(fd, "rb"))) {
        close(fd);
        return error_set(error, "it is a folder, not a file");
    }
    gzbuffer(input->file, STEP / 4);
    input->is_gzipped = !gzdirect(input->file);
    if (S_ISREG(status.st_mode) && !input->is_gzipped)
        input->plain_size = (uint64_t)status.st_size;
    return true;
}

static void close_file(struct input *input) {
    if (input->file)
        gzclose(input->file);
    input->file = NULL;
}

void input_deinit(struct input *input) {
    close_file(input);
    buffer_deinit(&input->bytes);
}

static void read_step(struct input *input) {
    struct buffer *bytes = &input->bytes;
    if (bytes->capacity <= bytes->size + STEP) {
        // Unlike a buffer's own growth, this touches no page before it is filled.
        size_t capacity = 2 * (bytes->size + STEP);
        char *data = realloc(bytes->data, capacity);
        if (!data) {
            error_set(&input->failure, "out of memory");
            close_file(input);
            return;
        }
        bytes->data = data;
        bytes->capacity = capacity;
    }
    int size = gzread(input->file, bytes->data + bytes->size, STEP);
    if (size > 0) {
        bytes->size += (size_t)size;
        return;
    }
    int code;
    gzerror(input->file, &code);
    input->is_cut_short = code == Z_BUF_ERROR;
    if (size < 0 && !input->is_cut_short)
        error_set(&input->failure, "%s",
                  code == Z_ERRNO ? strerror(errno) : "its gzip data is damaged");
    close_file(input);
}

size_t input_need(struct input *input, size_t size) {
    if (input->file && input_size(input) < size && input->at > 0) {
        memmove(input->bytes.data, input_data(input), input_size(input));
        input->bytes.size -= input->at;
        input->at = 0;
    }
    while (input->file && input_size(input) < size)
        read_step(input);
    return MIN(input_size(input), size);
}

bool input_need_all(struct input *input, struct error *error) {
    if (input->plain_size > INPUT_WINDOW_LIMIT ||
        input_need(input, INPUT_WINDOW_LIMIT + 1) > INPUT_WINDOW_LIMIT)
        return error_set(error, "it is larger than 1 GiB, the limit for this format");
    return true;
}

static const char *wide_encoding(const char *start, size_t size) {
    if (size < 4)
        return size == 2 && memcmp(start, "\xff\xfe", 2) == 0 ? "UTF-16" : NULL;
    if (memcmp(start, "\xff\xfe\0\0", 4) == 0 || memcmp(start, "\0\0\xfe\xff", 4) == 0)
        return "UTF-32";
    if (memcmp(start, "\xff\xfe", 2) == 0 || memcmp(start, "\xfe\xff", 2) == 0)
        return "UTF-16";
    if (start[0] && !start[1] && start[2] && !start[3])
        return "UTF-16LE";
    return !start[0] && start[1] && !start[2] && start[3] ? "UTF-16BE" : NULL;
}

static bool recode(struct input *input, const char *encoding, struct error *error) {
    if (!input_need_all(input, error))
        return false;
    iconv_t converter = iconv_open("UTF-8", encoding);
    if (converter == (iconv_t)-1)
        return error_set(error, "this system cannot decode %s; save the file as UTF-8", encoding);
    char *from = input_data(input);
    size_t left = input_size(input);
    size_t room = left / 2 * 3;
    struct buffer text = {.data = malloc(room + 1), .capacity = room + 1};
    char *to = text.data;
    bool is_done = to && iconv(converter, &from, &left, &to, &room) != (size_t)-1;
    iconv_close(converter);
    text.size = (size_t)(to - text.data);
    buffer_deinit(&input->bytes);
    input->bytes = text;
    input->at = 0;
    if (is_done)
        return true;
    size_t line = 1;
    for (size_t i = 0; i < text.size; i++)
        line += text.data[i] == '\n';
    return to ? error_set(error, "line %zu: it is not valid %s", line, encoding)
              : error_set(error, "out of memory");
}

bool input_decode_text(struct input *input, struct error *error) {
    size_t size = input_need(input, 4);
    const char *encoding = size ? wide_encoding(input_data(input), size) : NULL;
    if (encoding && !recode(input, encoding, error))
        return false;
    if (input_size(input) >= 3 && memcmp(input_data(input), "\xef\xbb\xbf", 3) == 0)
        input->at += 3;
    return true;
}

// How far the line at the window's start reaches. It ends in LF, CRLF or CR.
static size_t line_length(struct input *input) {
    for (size_t length = 0;;) {
        buffer_text(&input->bytes);
        length += strcspn(input_data(input) + length, "\r\n");
        if (length + 1 < input_size(input) || !input->file || length > INPUT_LINE_LIMIT)
            return length;
        input_need(input, length + 2);
    }
}

char *input_line(struct input *input) {
    if (input_need(input, 1) == 0)
        return NULL;
    input->line++;
    size_t length = line_length(input);
    char *line = input_data(input);
    bool has_end = length < input_size(input);
    if (length > INPUT_LINE_LIMIT || (has_end && !line[length])) {
        error_set(&input->failure, "line %" PRIu64 ": %s", input->line,
                  length > INPUT_LINE_LIMIT ? "it is longer than 32 MiB, the limit"
                                            : "it holds a NUL byte, so it is not text");
        return NULL;
    }
    input->at += length + has_end + (line[length] == '\r' && line[length + 1] == '\n');
    if (!has_end && input->is_cut_short)
        return NULL;
    while (length > 0 && (line[length - 1] == ' ' || line[length - 1] == '\t' ||
                          line[length - 1] == '\x1a' /* the end of a DOS file */))
        length--;
    line[length] = '\0';
    // Files that were joined have a byte order mark at the start of each.
    return strncmp(line, "\xef\xbb\xbf", 3) == 0 ? line + 3 : line;
}

bool input_bad_line(const struct input *input, const char *line, const char *cause,
                    struct error *error) {
    enum {
        SHOWN = 60
    };
    size_t length = strlen(line);
    AUTO_BUFFER struct buffer end = {0};
    utf8_add_valid(&end, line + length - MIN(length, SHOWN), MIN(length, SHOWN));
    for (size_t i = 0; i < end.size; i++)
        if ((unsigned char)end.data[i] < ' ')
            end.data[i] = ' ';
    return error_set(error, "line %" PRIu64 ": %s: '%s%s'", input->line, cause,
                     length > SHOWN ? "..." : "", buffer_text(&end));
}
