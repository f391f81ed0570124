// The agent's options, in async-profiler's grammar: comma-separated `name[=value]`.
#pragma once

#include "agent/formats/format.h"
#include "native/base/log.h"
#include "native/symbols/debug_file.h"

enum {
    OPTIONS_FILE_LIMIT = 8
};

// Each is the position of its word among the option's choices.
enum event_choice {
    EVENT_CPU,
    EVENT_CPU_CLOCK,
    EVENT_ITIMER,
    EVENT_CTIMER
};
enum walker_choice {
    WALKER_AUTO,
    WALKER_ASGCT,
    WALKER_VM
};

struct options {
    bool start;
    bool version;
    int event;
    int64_t interval_ns;
    int64_t timeout_ns; // 0 for none
    bool all_user;
    int64_t signo;
    int walker;
    int64_t depth;
    struct debug_folders debug_folders; // absolute, and ours to free

    const char *files[OPTIONS_FILE_LIMIT];
    size_t file_count;
    const struct format *format; // of the last file; NULL to go by its extension
    struct format_options output;

    const char *log;
    enum log_level log_level;
    bool quiet;

    struct buffer warnings; // C strings, one after another
    char *text;             // which the texts above point into
};

// Call options_deinit whatever the result. A name that we do not know is a warning. A bad value is
// an error; the other options are still read, so that it can be logged where the user asked.
bool options_parse(struct options *options, const char *text, struct error *error);
void options_deinit(struct options *options);
