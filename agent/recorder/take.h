// One profile of a recording, with its files. A recording that loops makes one after another. For
// one thread at a time.
#pragma once

#include "agent/recorder/outputs.h"
#include "agent/recorder/pipeline.h"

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

// Call this at least ten times a second while it samples. It keeps the files fresh.
void take_tend(struct take *take);

// Brings the profile and its files up to date, whether or not it samples.
void take_catch_up(struct take *take);

// Of all events, with those that are still queued, each of which counts once.
int64_t take_sample_count(struct take *take);

// After pipeline_halt: writes the files for the last time.
void take_finish(struct take *take);

void take_destroy(struct take *take);
