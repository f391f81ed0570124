// A recording, from its start to its files. Its own thread, the recorder, names the samples, writes
// them, and ends it at its timeout. Its samples stay after it has stopped. One thread at a time may
// call.
#pragma once

#include "agent/recorder/take.h"

// Guards every recording's `take` while there is a recorder, and so the taps too.
extern pthread_mutex_t recording_lock;

// A zeroed one has never started. It must live as long as the process.
struct recording {
    struct take *take; // NULL before the first start
    struct options options;
    struct pipeline_host host;
    bool logs_text;     // at its end, for want of a file
    unsigned number;    // of the take, in a loop
    int64_t resumed_ns; // on the monotonic clock
    atomic_bool is_running;

    bool has_recorder;
    pthread_t recorder;
    struct wakeup wakeup;
    atomic_bool should_stop;
};

// It must not be running. Sampling is live on return. On success it has taken over `options` and
// `outputs`; on failure the samples of before are still there.
bool recording_start(struct recording *recording, struct options *options, struct outputs *outputs,
                     struct pipeline_host host, struct error *error);

// Stops it, unless its timeout has. Returns once the files are written, or with false after 30 s.
bool recording_stop(struct recording *recording);
