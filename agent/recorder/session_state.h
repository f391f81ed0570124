// What the parts of the session share.
#pragma once

#include "agent/recorder/recording.h"

// There is one, since the JVM and `exit` call us with no argument of ours.
extern struct session {
    pthread_mutex_t lock; // one command at a time; it comes before recording_lock
    _Atomic pid_t pid;    // a forked child has no recorder, and must leave the files alone
    bool has_ended;
    struct jvm_info jvm;
    struct pipeline_host host;
    struct recording recording;
    struct buffer last_start; // its options, for a bare `resume`

    // It has no events or files, and runs while there are taps but no other recording.
    struct recording for_taps;
    struct buffer tap_options; // those that came with http=
    size_t tap_count;
} session;

// Fills in `host.registry`, and adds the hooks that every recording needs. `listener` must patch
// imports. Call it under the lock.
bool session_follow_libraries(registry_listener *listener, struct error *error);
