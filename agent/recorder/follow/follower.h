// The agent in a process of `straddle run`, where it is preloaded. It samples from before `main`
// into the shared block, and starts again in each forked child. It has a thread only for events
// that need one.
#pragma once

// Starts again, with the JVM that the session has just connected. Call it under the session's lock.
void follower_take_jvm(void);

// Call it under the session's lock. Both do nothing in a process that is not followed.
void follower_end(void);
