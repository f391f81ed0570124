#include "native/base/log.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

// One log per process, as there is one stderr.
static int log_fd = STDERR_FILENO;
static enum log_level log_threshold = LOG_INFO;

void log_set_level(enum log_level level) {
    log_threshold = level;
}

bool log_open(const char *path, struct error *error) {
    int fd = path ? open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666) : STDERR_FILENO;
    if (fd < 0)
        return error_set(error, "cannot write the log %s: %s", path, strerror(errno));
    if (log_fd != STDERR_FILENO)
        close(log_fd);
    log_fd = fd;
    return true;
}

void log_write(enum log_level level, const char *format, ...) {
    static const char *const labels[] = {"debug: ", "", "warning: ", "error: "};
    if (level < log_threshold)
        return;
    // One write per line, and none through stdio, whose locks and buffers are the host's.
    char line[2048];
    size_t length = (size_t)snprintf(line, sizeof line, "[straddle] %s", labels[level]);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line + length, sizeof line - length, format, arguments);
    va_end(arguments);
    length = strlen(line);
    line[length++] = '\n';
    while (write(log_fd, line, length) < 0 && errno == EINTR) {
    }
}

int log_descriptor(void) {
    return log_fd;
}
