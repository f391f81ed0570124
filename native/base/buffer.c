#include "native/base/buffer.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "native/base/vec.h"

// Makes room for `more` bytes and a terminator.
static bool reserve(struct buffer *buffer, size_t more) {
    if (!buffer->failed &&
        !vec_reserve(&buffer->data, &buffer->capacity, buffer->size + more + 1, 1))
        buffer->failed = true;
    return !buffer->failed;
}

void buffer_deinit(struct buffer *buffer) {
    free(buffer->data);
    *buffer = (struct buffer){0};
}

void buffer_add(struct buffer *buffer, const void *data, size_t size) {
    if (size == 0 || !reserve(buffer, size))
        return;
    memcpy(buffer->data + buffer->size, data, size);
    buffer->size += size;
}

void buffer_add_byte(struct buffer *buffer, int byte) {
    if (reserve(buffer, 1))
        buffer->data[buffer->size++] = (char)byte;
}

void buffer_add_text(struct buffer *buffer, const char *text) {
    buffer_add(buffer, text, strlen(text));
}

void buffer_printf(struct buffer *buffer, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int size = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    if (size < 0 || !reserve(buffer, (size_t)size))
        return;
    va_start(arguments, format);
    vsnprintf(buffer->data + buffer->size, (size_t)size + 1, format, arguments);
    va_end(arguments);
    buffer->size += (size_t)size;
}

const char *buffer_text(struct buffer *buffer) {
    if (!reserve(buffer, 0))
        return "";
    buffer->data[buffer->size] = '\0';
    return buffer->data;
}

bool buffer_read_file(struct buffer *buffer, const char *path) {
    enum {
        STEP = 4096
    };
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    while (fd >= 0 && reserve(buffer, STEP)) {
        ssize_t size = read(fd, buffer->data + buffer->size, STEP);
        if (size == 0)
            return true;
        if (size > 0)
            buffer->size += (size_t)size;
        else if (errno != EINTR)
            break;
    }
    return false;
}

bool buffer_write(const struct buffer *buffer, int fd) {
    if (buffer->failed) {
        errno = ENOMEM;
        return false;
    }
    for (size_t done = 0; done < buffer->size;) {
        ssize_t size = write(fd, buffer->data + done, buffer->size - done);
        if (size >= 0)
            done += (size_t)size;
        else if (errno != EINTR)
            return false;
    }
    return true;
}
