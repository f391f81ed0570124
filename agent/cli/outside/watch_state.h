// What the watch's files share.
#pragma once

#include "agent/cli/outside/copy_walk.h"
#include "agent/cli/outside/feeds.h"
#include "agent/cli/outside/traces.h"
#include "agent/cli/outside/watch.h"
#include "agent/samples/intake.h"

struct watch {
    struct intake intake; // first, since its callback finds the rest from it; the caller's thread's
    struct watch_setup setup;
    pthread_t reader;
    atomic_bool should_stop;
    atomic_bool is_wanted; // the caller's thread waits for the lock
    atomic_bool has_processes;
    bool has_ended;
    int64_t cpu_ns;

    pthread_mutex_t lock; // guards the rest
    struct feeds feeds;
    struct {
        uint32_t event;                 // in the store
        int64_t weight;                 // of its samples so far
        int64_t repeated;               // of those from a thread's second event, which are dropped
    } tallies[EVENT_REQUEST_LIMIT + 1]; // by feed
    size_t offcpu_feed;                 // or 0
    struct processes processes;
    struct traces traces;
    struct copy_walker walker;
    uint64_t cut_count;
    uint64_t lost_news_count;
    bool needs_new_look; // records of the first feed have been lost
    uint8_t spare[UINT16_MAX];
};

// watch_attach.c

// Puts the feeds on all threads that there are, and learns their modules.
bool watch_attach(struct watch *watch, struct error *error);
// Takes the stacks of the threads that are blocked already.
void watch_find_blocked(struct watch *watch);
// Learns from /proc what lost records would have told.
void watch_look_again(struct watch *watch);

// watch_records.c

// Reads all records up to that time.
void watch_read(struct watch *watch, int64_t end_ns);
// Makes samples of the time for which threads have been blocked up to then.
void watch_count_blocked(struct watch *watch, int64_t end_ns);
// `task` may be NULL.
void watch_queue(struct watch *watch, size_t feed, struct task *task, uint32_t stack, int64_t count,
                 int64_t time_ns);
