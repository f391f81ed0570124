// Uprobes in this process or in others, each with the program of probe_program.h. For one thread at
// a time.
//
// A probe covers all threads. It has no ring and is never mapped: the kernel deadlocks if munmap
// drops the last reference to a uprobe event. Removing one takes tens of milliseconds, so that is
// left to a thread of its own. No return address is ever replaced.
#pragma once

#include "native/trace/call_copy.h"
#include "native/trace/file_mark.h"
#include "native/trace/probe_handle.h"
#include "native/trace/probe_table.h"
#include "native/trace/sites.h"

struct probes {
    struct probe_table *table; // NULL unless they are available
    struct probe_handle table_map;
    struct probe_handle open_calls_map;
    struct probe_handle copies_map; // only for other processes
    struct probe_handle program;    // for all sites, if the kernel has links for many probes
    int perf_type;                  // otherwise each site is a perf event of this type
    int signo;
    size_t attached; // descriptors
};

// `error` is the end of a sentence that begins "because".
bool probes_init(struct probes *probes, int signo, struct error *error);
// The same for other processes, which get no signal. Their calls come through `ring`.
bool probes_init_for_others(struct probes *probes, struct call_ring *ring, struct error *error);

// Probes all of `sites` in the file at `path`, which is `file`, or none of them, in process `pid`.
bool probes_attach(struct probes *probes, pid_t pid, const char *path, const struct elf_file *file,
                   const struct site *sites, size_t count, probe_handles *handles,
                   struct error *error);

// Makes the probes do nothing. It must come before probes_deinit.
void probes_halt(struct probes *probes);

// Returns at once, and leaves `handles` empty. Those of this process, like the remains of a failed
// probes_attach, stay until removals_start or probes_deinit. `file` may be NULL.
void probes_detach(struct probes *probes, probe_handles *handles, const struct file_mark *file);
// The table must no longer be in use. It calls removals_start.
void probes_deinit(struct probes *probes);
