// One recording, from its start to its files. Its own thread, the recorder, names the samples and
// writes them.
#pragma once

#include "agent/hotspot/jvm.h"
#include "agent/recorder/options.h"
#include "native/modules/registry.h"

struct recording;

// Checks that the outputs can be written, and starts nothing. `options` must outlive the recording.
struct recording *recording_create(const struct options *options, struct error *error);

// Sampling is live on return. `jvm` is NULL without a JVM. Both it and `registry` must outlive the
// recording.
bool recording_start(struct recording *recording, struct registry *registry,
                     const struct jvm_info *jvm, struct error *error);

// Any thread may call, until the recording is destroyed.
void recording_name_thread(struct recording *recording, pid_t tid, const char *name,
                           int64_t java_id);

// Stops it, unless its timeout has, and returns once the files are written, or after 30 s.
void recording_destroy(struct recording *recording);
