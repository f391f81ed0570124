// What the commands on saved profiles share: their flags, their inputs and their outputs.
#pragma once

#include "agent/cli/flags.h"

// The flags that all of them have beside the output options.
struct saved_flags {
    const char *event;
    const char *from;
    const char *to;
};

// clang-format off
#define SAVED_FLAGS(given) \
    {"event", 'e', "EVENT", &(given).event, "Take only this event."}, \
    {"from", 0, "TIME", &(given).from, "Take only the samples from this long after the start, such as `30s` or `1500ms`."}, \
    {"to", 0, "TIME", &(given).to, "Take only the samples before this time."}
// clang-format on

struct saved {
    struct flags flags;
    struct options options;
    const char *only_event; // or NULL
    int64_t from_ns;
    int64_t to_ns;
    bool keeps_timeline;
    struct string_pool warnings; // those that were printed
};

typedef VEC(char *) saved_paths;

#define AUTO_SAVED CLEANUP(saved_deinit)
#define AUTO_SAVED_PATHS CLEANUP(saved_paths_deinit)

// `own` includes SAVED_FLAGS(*given). Call saved_deinit whatever the result.
bool saved_parse(struct saved *saved, int argc, char **argv, const struct flag *own,
                 const struct saved_flags *given, struct error *error);
void saved_deinit(struct saved *saved);

// Appends `path`, or for a folder its files, but for hidden ones and the command's own outputs.
bool saved_list(const struct saved *saved, const char *path, saved_paths *paths,
                struct error *error);
void saved_paths_deinit(saved_paths *paths);

// Reads a file, prints its notes, and applies `--debug-dir`, `--event`, `--from` and `--to`.
bool saved_read(struct saved *saved, const char *path, struct profile *profile,
                struct error *error);
bool saved_is_empty(const struct profile *profile);

// Fails, naming the events that there are, if the profile lacks the one that was asked for.
bool saved_check_event(const struct saved *saved, const struct profile *profile,
                       struct error *error);

// Where collapsed stacks were merged with other formats, makes one event of theirs and the one
// that is shown.
void saved_join_unknown_event(struct saved *saved, struct profile *profile);

void saved_warn(struct saved *saved, const char *format, ...) PRINTF_LIKE(2);

typedef bool saved_render(struct buffer *out, const struct profile *profile,
                          const struct format_options *options);

// Writes each file of `-f`, or standard output. `choose` may give another writer than the format's.
bool saved_write(struct saved *saved, struct profile *profile,
                 saved_render *(*choose)(const struct format *format), struct error *error);
// The format of the output with this index.
const struct format *saved_format(const struct saved *saved, size_t index);
