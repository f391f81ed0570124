// The labels that threads put on their samples. They last from one recording to the next. Any
// thread may call, but not in signal context.
#pragma once

#include "agent/recorder/collector.h"

enum {
    THREAD_LABEL_LIMIT = 32,      // for each thread
    THREAD_LABEL_TEXT_LIMIT = 512 // bytes in a key or a value
};

// Sets a label of the calling thread, or removes it if `value` is NULL or empty. Returns 0, or
// EINVAL for an empty key, E2BIG past a limit, or ENOMEM; the labels are then unchanged.
int thread_labels_set(const char *key, const char *value);
void thread_labels_clear(void);

// Replaces the labels that all threads have under their own, or with `are_workers` those of the
// threads that native code started and that have none of their own. `texts` has keys and values in
// turn, each with its terminator. The result is as above.
int thread_labels_share(bool are_workers, const struct buffer *texts);

// From now on labels go to this collector, which gets the present ones at once. NULL for none.
void thread_labels_deliver(struct collector *collector);
