// Which threads `wall` and `offcpu` sample. Any thread may call, but not in signal context.
#pragma once

#include "agent/profile/view.h"
#include "native/events/thread_table.h"

// Adds a thread to those that `filter` lets through, or takes it out, until the next `start`.
void thread_filter_set(pid_t tid, bool is_included);
void thread_filter_reset(void);

bool thread_filter_passes(const struct view_patterns *patterns, const struct thread_names *names);
