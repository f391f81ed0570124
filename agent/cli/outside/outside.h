// The commands that drive a profiler, for a process that has no JVM to attach to.
#pragma once

#include "agent/cli/attach/job.h"

// Returns false if the job's process is one for the agent. Otherwise it does `action`, and sets the
// exit status.
bool outside_run(struct job *job, const char *action, int *status);
