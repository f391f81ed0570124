// A perf cpu-clock event that signals one thread, with a small ring for its kernel stacks.
#pragma once

#include <linux/perf_event.h>

#include "native/base/util.h"

struct perf_event {
    int fd; // -1 while closed
    uint64_t id;
    struct perf_event_mmap_page *ring; // NULL without kernel stacks
};

struct perf_event_setup {
    pid_t tid;
    int signo;
    int64_t period_ns;
    bool count_kernel; // with kernel stacks, if there is locked memory for a ring
};

// For a process that has not yet chosen its own descriptors, as a shell does by number: from now on
// ours stay far from the low ones.
void perf_event_avoid_low_descriptors(void);

// The header page and one of data, which holds some 25 kernel stacks.
#define PERF_EVENT_RING_SIZE ((size_t)2 * 4096)

// Opens it disabled. Returns 0 or an errno.
int perf_event_open(struct perf_event *event, const struct perf_event_setup *setup);
// The same for any event, without a ring. `signo` is 0 for no signal.
int perf_event_open_as(struct perf_event *event, struct perf_event_attr *attributes, pid_t tid,
                       int signo);
void perf_event_enable(const struct perf_event *event);
void perf_event_close(struct perf_event *event);

// The rest is safe in signal context, for one thread at a time.

// Whether the descriptor is still this event. A host may close all descriptors, and open others.
bool perf_event_is_intact(const struct perf_event *event);
// Returns -1 unless it is intact.
int64_t perf_event_count(const struct perf_event *event);
// Returns false unless it is intact.
bool perf_event_set_period(const struct perf_event *event, int64_t period_ns);
// Lets go of one whose descriptor is no longer ours.
void perf_event_abandon(struct perf_event *event);

// Takes the oldest sample from the ring and gives its kernel stack, leaf first; that is empty for a
// sample in user code. Returns false if there is none.
bool perf_event_take_stack(const struct perf_event *event, uint64_t *addresses, size_t capacity,
                           size_t *count);
// Whether a sample in the ring was taken with these user registers.
bool perf_event_has_sample_at(const struct perf_event *event, uint64_t result, uint64_t pc);
void perf_event_drop_stacks(const struct perf_event *event);
