// A source of samples. Each is one file, which declares it with SOURCE.
//
// The calls come one at a time, but not on one thread, and that thread may be unknown to the JVM;
// see jvm_run. At the JVM's start they come in Agent_OnLoad. A source starts and stops many times.
#pragma once

#include "agent/hotspot/jvm.h"
#include "agent/recorder/collector.h"
#include "native/modules/registry.h"

// All of it outlives the source. `profile` is for notes and counters, and only during a call.
struct source_setup {
    const struct event_options *options;
    struct collector *collector;
    struct registry *registry;
    const struct jvm_info *jvm; // NULL without a JVM
    struct profile *profile;
    // A source may put here the path of a JFR file that is whole once it has stopped. That is then
    // appended to the recording's JFR files, and removed.
    struct buffer *foreign_jfr;
    struct pipeline *pipeline; // for source_drain
    bool is_aside;             // the source runs for a tap alone
};

struct source {
    bool (*is_wanted)(const struct event_options *options);
    // Returns its state, with sampling live; or NULL, having left nothing running.
    void *(*start)(const struct source_setup *setup, struct error *error);
    // Optional. It is called about ten times a second, and `thorough` about once a second and
    // before a dump. A source adds what its counters have gained here, and as it stops.
    void (*tend)(void *state, bool thorough);
    // Frees the state, once nothing of the source's can use the collector any more. If it cannot be
    // sure of that, it frees nothing and returns false, and the collector is kept too.
    bool (*stop)(void *state);
    // Optional. It is called before a dump alone, for what is still going on.
    void (*catch_up)(void *state);
};

void source_register(const struct source *source);

#define SOURCE(id, ...)                                                                            \
    static const struct source source_##id = {__VA_ARGS__};                                        \
    __attribute__((constructor(200))) static void register_##id(void) {                            \
        source_register(&source_##id);                                                             \
    }

// Declares an event of the profile, on any thread, and returns its id for samples; 0 if there are
// too many. `request` gives its place and its interval. `engine` may be NULL.
uint32_t source_add_event(const struct source_setup *setup, const struct event_request *request,
                          const char *name, enum profile_unit unit, const char *engine);

// The same for allocations, with the events `NAME:live` and `NAME:growth` where those are wanted.
// They then come first. A sample's `address`, and a later release of it, feed them.
uint32_t source_add_memory_event(const struct source_setup *setup,
                                 const struct event_request *request, bool live, bool growth);

// Empties the queue, for a source that has more to put there than it holds. Only in `tend` and
// `stop`.
void source_drain(const struct source_setup *setup);

// Puts a note into the profile and the log, once.
void source_note(const struct source_setup *setup, enum log_level level, const char *format, ...)
    PRINTF_LIKE(3);

// Starts, tends and stops all that the options want. A zeroed one has none.
struct sources {
    struct {
        const struct source *source;
        void *state;
    } running[16];
    size_t count;
};

// On failure, those that have started still need their stop.
bool sources_start(struct sources *sources, const struct source_setup *setup, struct error *error);
void sources_tend(struct sources *sources, bool thorough);
void sources_catch_up(struct sources *sources);
bool sources_stop(struct sources *sources);
