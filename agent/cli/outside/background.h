// The collector that `straddle start` leaves behind for a process with no JVM. It listens on an
// abstract socket, where each end checks that the other is of its own user. It ends at `stop`, or
// with its target. These print their own errors, and return an exit status.
#pragma once

#include "agent/cli/outside/session.h"

// Returns once the collector samples. Call it while the command has one thread.
int background_start(struct session *session);

// Returns a socket to the target's collector, or -1 if there is none of ours.
int background_connect(const struct target *target);

// Has the collector do `stop`, `dump` or `status`, with the job's options and our standard streams.
int background_ask(int socket, struct job *job, const char *action);
