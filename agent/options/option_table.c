#include "agent/options/option_table.h"

#include <string.h>
#include <strings.h>

#include "agent/options/option_value.h"

SHARED_OPTION(option_set_flag) {
    *OPTION_MEMBER(bool) = true;
    return true;
}

SHARED_OPTION(option_set_text) {
    *OPTION_MEMBER(const char *) = value;
    return true;
}

SHARED_OPTION(option_set_choice) {
    return option_value_choice(value, row->value, OPTION_MEMBER(int), error);
}

SHARED_OPTION(option_add_pattern) {
    struct view_patterns *patterns = OPTION_MEMBER(struct view_patterns);
    if (patterns->count == ARRAY_LEN(patterns->items))
        return error_set(error, "at most %zu patterns are allowed", patterns->count);
    patterns->items[patterns->count++] = value;
    return true;
}

OPTION(set_action) {
    options->action = (enum action)row->member;
    return true;
}

OPTION(set_time) {
    return option_value_timeout(value, OPTION_MEMBER(int64_t), error);
}

OPTION(set_loop) {
    options->loop = value;
    return option_value_timeout(value, &(int64_t){0}, error);
}

OPTION(set_size) {
    return option_value_bytes(value, OPTION_MEMBER(int64_t), error);
}

OPTION(set_depth) {
    return option_value_integer(value, 1, 65536, &options->depth, error);
}

OPTION(set_log_level) {
    int position;
    if (!option_value_choice(value, row->value, &position, error))
        return false;
    options->log_level = (enum log_level)MAX(position - 1, 0);
    return true;
}

#define AT(member) offsetof(struct options, member)

// clang-format off
static const struct option_row action_rows[] = {
    {"start", NULL, set_action, ACTION_START, "Start a recording, and drop the last one's samples."},
    {"resume", NULL, set_action, ACTION_RESUME, "Start, and keep the last recording's samples. By itself, it also keeps that one's options."},
    {"stop", NULL, set_action, ACTION_STOP, "Stop, and write the recording's files and any given here."},
    {"dump", NULL, set_action, ACTION_DUMP, "Write the samples so far, without stopping. A format or a file without an action means this."},
    {"status", NULL, set_action, ACTION_STATUS, "Tell whether a recording runs."},
    {"list", NULL, set_action, ACTION_LIST, "List the events."},
    {"version", NULL, set_action, ACTION_VERSION, "Tell Straddle's version."},
    {NULL},
};

static const struct option_row recording_rows[] = {
    {"timeout", "TIME", set_time, AT(timeout_ns),
     "Stop and write the profile after this long, in `s`, `m`, `h` or `d`, or at the local time `hh:mm:ss`. Default: at exit."},
    {"loop", "TIME", set_loop, 0, "Start a new file after each TIME, or daily at `hh:mm:ss`. Put `%t` or `%n` in its name."},
    {"chunktime", "TIME", set_time, AT(chunk_ns), "Start a new chunk in a JFR file after this long. Default: `1h`."},
    {"chunksize", "BYTES", set_size, AT(chunk_size), "Start a new chunk in a JFR file past this size. Default: `100m`."},
    {"memlimit", "BYTES", set_size, AT(memory_limit), "The [memory](safety.md#limits) for stacks and their names. Past it, samples are counted under a marker. Default: `256m`."},
    {"http", "PORT", option_set_text, AT(http), "Serve [pprof's remote protocol](http.md) on PORT or HOST:PORT, with or without a recording. `off` ends that."},
    {"httptoken", "TEXT", option_set_text, AT(http_token), "What requests must carry. An address other than loopback needs it. Default: `$STRADDLE_HTTP_TOKEN`."},
    {"walker", "auto|asgct|vm", option_set_choice, AT(walker), "Where Java frames come from; see [Stacks](stacks.md#walkers). Default: `auto`."},
    {"jstackdepth", "N", set_depth, 0, "Frames to keep, up to 65536. A deeper stack keeps both ends. Default: 8192."},
    {"log", "PATH", option_set_text, AT(log), "Append messages to this file. Default: stderr."},
    {"loglevel", "trace|debug|info|warn|error|none", set_log_level, 0, "Default: `info`."},
    {"quiet", NULL, option_set_flag, AT(quiet), "Log only warnings and errors."},
    {NULL},
};

const struct option_group option_groups[] = {
    {"Actions", action_rows},
    {"Events", event_option_rows},
    {"Recording", recording_rows},
    {"Names", naming_option_rows},
    {"Output", output_option_rows},
    {NULL},
};

const char *const option_names_ignored[] = {
    "check", "meminfo", "metrics", "proc", "all", "tlab", "jfropts", "otlp", "features",
    "sched", "clock", "begin", "end", "ttsp", "nostop", "nobatch", "libpath", "fdtransfer", "target-cpu",
    "record-cpu", "server", "mcache", "safemode", "framebuf", "width", "height", "allkernel",
    NULL,
};
// clang-format on

const struct option_row *option_table_find(const char *name) {
    OPTION_EACH (row)
        if (strcasecmp(name, row->name) == 0)
            return row;
    return NULL;
}

const char *option_table_nearest(const char *name) {
    const char *nearest = action_rows[0].name;
    OPTION_EACH (row)
        if (option_value_distance(name, row->name) < option_value_distance(name, nearest))
            nearest = row->name;
    return nearest;
}
