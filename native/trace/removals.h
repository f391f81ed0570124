// The probes that are on their way out. The kernel needs tens of milliseconds for each, so threads
// of our own close them. There is one queue in a process, and any thread may call.
#pragma once

#include "native/trace/file_mark.h"
#include "native/trace/probe_handle.h"
#include "native/trace/probe_table.h"

// Only queues them, and leaves `handles` empty. `file` is NULL if it is not known.
void removals_add(probe_handles *handles, const struct file_mark *file);
// Descriptors that are not closed yet.
size_t removals_count(void);

// Returns at once. To start a thread takes a lock of the loader's, so hold no lock that is taken
// under those. A halted `table`, if given, is unmapped afterwards, and counts among
// probe_table_strays until its signals are gone.
void removals_start(int signo, struct probe_table *table);

// Closes those whose file may have been written, and waits a while for threads that are at it.
void removals_finish_stale(void);

// For a forked child. It closes nothing.
void removals_forget(void);
