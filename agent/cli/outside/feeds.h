// The perf events on other processes' threads, and their rings. A feed is one kind of event, with a
// ring for each CPU. New threads and processes inherit them all. For one thread at a time.
#pragma once

#include <poll.h>

#include "agent/options/event_options.h"
#include "native/base/idmap.h"
#include "native/events/record_ring.h"

struct feed {
    // NULL for the first, which takes no samples and tells of threads, mappings and switches. It
    // has its own rings so that a flood of stacks does not crowd those out.
    const struct event_request *request;
    struct perf_event_attr attributes;
    VEC(int) fds;
};

struct feed_ring {
    struct record_ring ring;
    int cpu;
    size_t feed;
};

// A zeroed one is empty.
struct feeds {
    struct feed items[EVENT_REQUEST_LIMIT + 1];
    size_t count;
    VEC(struct feed_ring) rings;
    VEC(struct pollfd) waits;
    struct idmap roots; // by an event's id, the thread that it was opened on
};

bool feeds_init(struct feeds *feeds, const struct event_options *events, bool has_children,
                struct error *error);

// The first feed starts at once, and the others at feeds_enable. A thread that has ended is no
// failure.
bool feeds_attach(struct feeds *feeds, pid_t tid, struct error *error);
void feeds_enable(const struct feeds *feeds, bool is_on);

// What a feed has counted on all threads, sampled or not.
int64_t feeds_total(const struct feeds *feeds, size_t feed);

// The ring with the oldest record, and its time; or NULL and INT64_MAX.
const struct feed_ring *feeds_oldest(const struct feeds *feeds, int64_t *time_ns);
void feeds_wait(struct feeds *feeds, int timeout_ms);
