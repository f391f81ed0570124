// What a recording tells its user, once each, in the log and in the profile.
#pragma once

#include <stdarg.h>

#include "agent/hotspot/jvm.h"
#include "agent/options/options.h"

void notes_add(struct profile *profile, enum log_level level, const char *format, ...)
    PRINTF_LIKE(3);
void notes_add_list(struct profile *profile, enum log_level level, const char *format,
                    va_list arguments);

// Fills in the process, and notes what the options and the JVM leave wanting. `jvm` is NULL without
// a JVM.
void notes_at_start(struct profile *profile, const struct options *options,
                    const struct jvm_info *jvm);

// Says why an event has few samples or none. `cpu_ns` is what the process used meanwhile.
void notes_on_shortage(struct profile *profile, enum log_level level, int64_t cpu_ns);

// Logs where the profile is, and how good.
void notes_log_result(const struct profile *profile, const char *path);
