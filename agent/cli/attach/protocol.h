// HotSpot's attach protocol. A JVM listens on /tmp/.java_pidN once it has been asked to, by a file
// and a SIGQUIT. That signal ends most other processes, and makes a JVM that does not take it as a
// request print its threads. So it is sent only where it is known to do neither.
#pragma once

#include "agent/cli/attach/java.h"

// Waits for a JVM that is still starting, and checks all that can be checked without touching the
// process. Fills `java`.
bool protocol_check(struct target *target, struct java *java, struct error *error);

// Runs one operation, after protocol_check. `words` are its name and three arguments. `answer`
// receives what the JVM sends after its result code.
bool protocol_run(struct target *target, const struct java *java, const char *const words[4],
                  long *code, struct buffer *answer, struct error *error);
