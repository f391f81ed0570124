// The profiler in another process: gets the library loaded there, and has it run options.
#pragma once

#include "agent/cli/attach/protocol.h"

struct remote {
    struct target target;
    struct java java;
    struct buffer library; // what the target is told to load; empty until the first request
};

#define AUTO_REMOTE CLEANUP(remote_deinit)

// As the agent's session gives them.
enum remote_status {
    REMOTE_OK,
    REMOTE_BAD_OPTIONS,
    REMOTE_WRONG_STATE,
};

// A zeroed one is empty.
struct remote_reply {
    long status;
    bool is_running;
    int64_t samples;
    struct buffer files;    // C strings, one after another, as the target sees them
    struct buffer warnings; // the same
    struct buffer text;
};

#define AUTO_REMOTE_REPLY CLEANUP(remote_reply_deinit)

void remote_reply_deinit(struct remote_reply *reply);

// Changes nothing in the target. `library` is a path in its files, or NULL. Call remote_deinit
// whatever the result.
bool remote_init(struct remote *remote, pid_t pid, const char *library, struct error *error);
void remote_deinit(struct remote *remote);

// Replaces `reply`. Returns false if the request did not get through, or the agent refused it.
bool remote_execute(struct remote *remote, const char *options, struct remote_reply *reply,
                    struct error *error);

// Tells, in a few words, how the library would get there. Fails where remote_execute would.
bool remote_plan(struct remote *remote, struct buffer *plan, struct error *error);

// Appends the path of the libstraddle.so that belongs to this command.
bool remote_find_own_library(struct buffer *path, struct error *error);
