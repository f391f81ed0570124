// A ring for one CPU, into which any number of perf events write. For one thread at a time.
//
// Never send a uprobe event here: the kernel deadlocks if munmap drops the last reference to one.
#pragma once

#include <linux/perf_event.h>

#include "native/base/cursor.h"

// What the events that write here must have as the start of their `sample_type`. They also need
// `sample_id_all`, and the monotonic clock.
#define RECORD_SAMPLE_TYPE (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID)

struct record_ring {
    int fd; // readable as the ring fills
    struct perf_event_mmap_page *pages;
    size_t size;
};

struct record {
    struct perf_event_header header;
    pid_t pid; // of the thread that was running
    pid_t tid;
    int64_t time_ns;
    uint64_t id;        // of the event, or of the one that it was inherited from
    struct cursor body; // the rest
};

// `size` is a power of two. Returns 0 or an errno.
int record_ring_open(struct record_ring *ring, int cpu, size_t size, size_t wakeup_size);
void record_ring_close(struct record_ring *ring);

// Gives the oldest record, which is valid until it is dropped. One that wraps is put together in
// `spare`. Returns false if there is none.
bool record_ring_peek(const struct record_ring *ring, struct record *record,
                      uint8_t spare[UINT16_MAX]);
void record_ring_drop(const struct record_ring *ring, const struct record *record);

// The time of the oldest record, or INT64_MAX.
int64_t record_ring_next_ns(const struct record_ring *ring);
