// What a recording tells its user, once each, in the log and in the profile.
#pragma once

#include "agent/hotspot/jvm.h"
#include "agent/recorder/options.h"
#include "native/events/cpu_sampler.h"

// Fills in the process and the event, and notes what the options and this machine leave wanting.
// `jvm` is NULL without a JVM.
void notes_at_start(struct profile *profile, const struct options *options,
                    const struct jvm_info *jvm, struct cpu_report report);
void notes_at_end(struct profile *profile, struct cpu_report report, int64_t cpu_ns);

// Logs where the profile is, and how good.
void notes_log_result(const struct profile *profile, const char *path);
