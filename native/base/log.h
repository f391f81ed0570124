// The agent's messages. They go to stderr or one file, never to stdout. Not for signal context.
#pragma once

#include "native/base/error.h"

enum log_level {
    LOG_DEBUG,
    LOG_INFO,
    LOG_WARN,
    LOG_ERROR,
    LOG_NONE
};

// Call these two while no other thread logs. A NULL `path` is stderr.
void log_set_level(enum log_level level);
bool log_open(const char *path, struct error *error);

void log_write(enum log_level level, const char *format, ...) PRINTF_LIKE(2);

// For a report that is too long for a message.
int log_descriptor(void);
