// The files that one command names. For one thread at a time.
#pragma once

#include "agent/recorder/output.h"

struct outputs {
    struct output items[OPTIONS_FILE_LIMIT];
    size_t count;
};

// Checks the files that the options name. Call outputs_deinit whatever the result.
bool outputs_init(struct outputs *outputs, const struct options *options, unsigned number,
                  struct error *error);
void outputs_deinit(struct outputs *outputs);
// Drops those that have the path of one of `others`.
void outputs_yield(struct outputs *outputs, struct outputs *others);
// Returns NULL if none has this path.
struct output *outputs_find(struct outputs *outputs, struct buffer *path);
