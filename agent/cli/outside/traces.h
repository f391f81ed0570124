// `trace=` in other processes: finds the functions in their files, and probes them in each process
// by its pid. For one thread at a time.
#pragma once

#include "agent/cli/outside/processes.h"
#include "agent/options/options.h"

struct traced {
    char *name;
    const struct event_request *request;
    bool is_pair;
    uint32_t event; // in the store; 0 until it is needed
    uint32_t probed_roles;
    struct tally reported;
};

struct image_sites {
    bool is_searched;
    site_list list;
};

// A zeroed one traces nothing.
struct traces {
    const struct options *options;
    struct processes *processes;
    const struct event_request *requests[EVENT_REQUEST_LIMIT];
    struct trace_pattern patterns[EVENT_REQUEST_LIMIT];
    bool has_matched[EVENT_REQUEST_LIMIT];
    size_t count;

    struct probes probes;
    struct call_ring ring;
    struct traced functions[TRACE_FUNCTION_LIMIT];
    uint32_t function_count;
    VEC(struct image_sites) sites; // by image
    struct string_pool notes;
};

// The probes are idle until traces_enable. The arguments must outlive it.
bool traces_init(struct traces *traces, const struct options *options, struct processes *processes,
                 struct error *error);
void traces_enable(struct traces *traces, bool is_on);

// Call under the guard.
void traces_attach(struct traces *traces, struct process *process, uint32_t image);
void traces_detach(struct traces *traces, struct process *process);

// Returns the function's event, which it adds if need be; 0 if there are too many.
uint32_t traces_event(struct traces *traces, uint32_t function);

// Adds the counters' gains and the notes to `profile`, and queues the calls that found no room.
void traces_report(struct traces *traces, struct profile *profile, bool is_last);
