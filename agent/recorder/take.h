// One profile of a recording, with its files. A recording that loops makes one after another. For
// one thread at a time.
#pragma once

#include "agent/recorder/output.h"
#include "agent/recorder/pipeline.h"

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

// A zeroed one has no samples and no files.
struct take {
    struct profile profile;
    struct outputs outputs;
    const struct options *options;
    struct pipeline *pipeline; // NULL unless it samples, or has only just halted
    int64_t start_ns;          // on the monotonic clock, as the next three
    int64_t naming_ns;
    int64_t flush_ns;
    int64_t checkpoint_ns;
    int64_t cpu_ns;       // that the process used while earlier pipelines ran
    size_t lasting_notes; // the others only describe the moment of a write
    uint32_t threads_named;
};

// Starts or resumes the sampling. `options` must live until the next start. It takes over `outputs`
// if it succeeds.
bool take_start(struct take *take, const struct options *options, struct outputs *outputs,
                struct pipeline_host host, struct wakeup *wakeup, struct error *error);

// Call this about ten times a second while it samples. It keeps the files fresh.
void take_tend(struct take *take);

// Brings the profile and its files up to date, whether or not it samples.
void take_catch_up(struct take *take);

// Of all events, with those that are still queued, each of which counts once.
int64_t take_sample_count(struct take *take);

// After pipeline_halt: writes the files for the last time.
void take_finish(struct take *take);

void take_destroy(struct take *take);
