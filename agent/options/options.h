// The agent's options, in async-profiler's grammar: comma-separated `name[=value]`.
#pragma once

#include "agent/formats/format.h"
#include "agent/options/event_options.h"
#include "agent/options/naming_options.h"
#include "native/base/log.h"

enum {
    OPTIONS_FILE_LIMIT = 8
};

// In a value, this byte stands for a comma.
#define OPTIONS_COMMA '\x1f'

enum action {
    ACTION_NONE,
    ACTION_START,
    ACTION_RESUME,
    ACTION_STOP,
    ACTION_DUMP,
    ACTION_STATUS,
    ACTION_LIST,
    ACTION_VERSION
};

// The position of its word among the option's choices.
enum walker_choice {
    WALKER_AUTO,
    WALKER_ASGCT,
    WALKER_VM
};

struct options {
    enum action action;
    struct event_options events;
    struct naming_options naming;
    int64_t timeout_ns; // 0 for none
    const char *loop;   // as given, since a time of day is a different wait each time; or NULL
    int64_t chunk_ns;
    int64_t chunk_size;
    int64_t memory_limit;
    int walker;
    const char *http; // [HOST:]PORT, or NULL
    const char *http_token;
    int64_t depth;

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

#define AUTO_OPTIONS CLEANUP(options_deinit)

// Call options_deinit whatever the result. A name that we do not know is a warning. A bad value is
// an error; the other options are still read, so that it can be logged where the user asked.
bool options_parse(struct options *options, const char *text, struct error *error);
void options_deinit(struct options *options);

// `memlimit=` is shared between the tables that sampled threads fill and the named profile. 0 lifts
// it.
static inline size_t options_table_memory(const struct options *options) {
    return options->memory_limit ? (size_t)options->memory_limit / 16 * 5 : (size_t)1 << 30;
}

static inline size_t options_profile_memory(const struct options *options) {
    return options->memory_limit ? (size_t)options->memory_limit / 16 * 11 : SIZE_MAX;
}
