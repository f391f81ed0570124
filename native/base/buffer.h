// Growable bytes for building text and binary output. A zeroed buffer is empty. When memory runs
// out, `failed` is set and stays set, and later additions are dropped.
#pragma once

#include "native/base/util.h"

struct buffer {
    char *data;
    size_t size;
    size_t capacity;
    bool failed;
};

#define AUTO_BUFFER CLEANUP(buffer_deinit)

void buffer_deinit(struct buffer *buffer);
void buffer_add(struct buffer *buffer, const void *data, size_t size);
void buffer_add_byte(struct buffer *buffer, int byte);
void buffer_add_text(struct buffer *buffer, const char *text);
void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2);

// The content as a C string, valid until the next change.
const char *buffer_text(struct buffer *buffer);

// Both return false with errno set.
bool buffer_read_file(struct buffer *buffer, const char *path);
bool buffer_write(const struct buffer *buffer, int fd);
