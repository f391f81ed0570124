// What a timed run takes from `straddle start`.
#pragma once

#include "agent/cli/attach/job.h"

// Begins a recording that goes on after the command. `job` has been parsed.
int start_run(struct job *job, const char *action);
void start_print_help(void);
