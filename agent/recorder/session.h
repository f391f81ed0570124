// The process's one profiler, which every entry point drives by the same commands. Any thread may
// call, but not in signal context.
#pragma once

#include <jni.h>

#include "native/base/buffer.h"
#include "native/base/error.h"

enum session_status {
    SESSION_OK,
    SESSION_BAD_OPTIONS,
    SESSION_WRONG_STATE,
    SESSION_FILE_ERROR,
    SESSION_FAILED,
};

// A zeroed one is empty.
struct session_reply {
    struct buffer text; // the answer, which may be a whole profile; or the error's message
    // Lines of a word and a value, for the `straddle` command:
    //   running 0|1    samples N    file PATH (each one written)    warning TEXT (of the options)
    struct buffer facts;
};

#define AUTO_SESSION_REPLY CLEANUP(session_reply_deinit)

void session_reply_deinit(struct session_reply *reply);

// Makes the JVM known, once. `is_running` is false in Agent_OnLoad. Recordings that start before
// this have native frames alone.
bool session_connect(JavaVM *java_vm, bool is_running, struct error *error);

// Runs options in async-profiler's grammar. With `logs_text`, a recording that they start without a
// file writes its profile to the log.
enum session_status session_execute(const char *text, bool logs_text, struct session_reply *reply);

// Of the recording that runs, or the last one.
int64_t session_sample_count(void);
