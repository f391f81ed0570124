// The sampling of one stretch of a recording: its sources, their collector, and the intake that
// fills a profile. For one thread at a time. One pipeline samples at a time.
#pragma once

#include "agent/recorder/taps.h"
#include "agent/samples/intake.h"
#include "native/hooks/thread_hook.h"

// What lives as long as the process.
struct pipeline_host {
    struct registry *registry;
    const struct jvm_info *jvm; // NULL without a JVM
    struct relay *relay;        // NULL unless `straddle run` does the intake
};

struct pipeline {
    struct source_setup setup;
    struct sources sources;
    struct taps taps;
    struct thread_listener listener;
    struct intake intake;
    struct buffer foreign_jfr;
    int64_t live_ns; // when its sources began, on the monotonic clock
    int64_t start_cpu_ns;
    bool is_stuck; // a handler may still use the collector
};

// Sampling is live on return. The arguments must outlive it. `start_ns` is the profile's start on
// the monotonic clock.
struct pipeline *pipeline_start(const struct options *options, struct pipeline_host host,
                                struct profile *profile, int64_t start_ns, struct wakeup *wakeup,
                                struct error *error);

// Looks after the libraries, threads and sources.
void pipeline_tend(struct pipeline *pipeline, bool thorough);
// See intake_drain.
void pipeline_drain(struct pipeline *pipeline, int64_t wait_ns, int64_t patience_ns);

// Ends the sampling, so that another pipeline may start. What was queued can still be drained.
void pipeline_halt(struct pipeline *pipeline);
void pipeline_destroy(struct pipeline *pipeline);

// In a forked child: lets go of the parent's pipeline, without touching it.
void pipeline_disown(void);

// A jvm_listener's `thread_named`, for whichever pipeline samples. Any thread may call.
void pipeline_name_thread(pid_t tid, const char *name, int64_t java_id, uintptr_t java_thread);
