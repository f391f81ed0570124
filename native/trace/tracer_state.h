// What the tracer's files share. All of it is guarded by the lock in tracer.c, which is taken after
// the loader's.
#pragma once

#include "native/base/idmap.h"
#include "native/trace/probes.h"
#include "native/trace/tracer.h"

#define NO_FUNCTION UINT32_MAX

struct traced_function {
    char *name;
    uint32_t request;
    bool is_declared;
    bool is_probed;
    bool is_reached; // by a probe or a thunk
    uint32_t probed_roles;
    struct tally reported;
    int64_t reported_untimed;
};

// A loaded library in which a pattern fits.
struct traced_library {
    uint64_t identity;
    struct module module;
    uint64_t device; // both are 0 unless we can probe its file
    uint64_t inode;
    struct file_mark file;
    found_functions functions;
    site_list pair_sites;
    probe_handles probes;
};

// A name that a pattern fits, and that may not have been reached.
struct trace_match {
    char *name;
    uint32_t request;
};

struct tracer {
    struct tracer_setup setup;
    struct trace_pattern *patterns; // one for each request
    struct thunk_client client;
    struct probes probes;
    struct error why_no_probes;
    bool has_started; // the libraries that were there before are done
    bool is_halted;

    struct traced_function functions[TRACE_FUNCTION_LIMIT];
    uint32_t function_count;
    VEC(struct traced_library) libraries;
    struct idmap barren; // identities of the other libraries
    VEC(struct trace_match) matches;
    struct idmap match_ids; // by the hash of the name

    struct buffer notes; // each is a level, a text and a zero
    struct idmap note_ids;
};

// tracer.c

// Finds or adds. Returns NO_FUNCTION if there are too many.
uint32_t tracer_function(struct tracer *tracer, uint32_t request, const char *name);
void tracer_declare(struct tracer *tracer, uint32_t function, const char *engine);

// tracer_notes.c

// Past a limit, notes of this kind are dropped.
void tracer_note(struct tracer *tracer, enum log_level level, const char *format, ...)
    PRINTF_LIKE(3);
void tracer_note_match(struct tracer *tracer, uint32_t request, const char *name);
void tracer_note_shortfall(struct tracer *tracer);
void tracer_pass_notes(struct tracer *tracer, struct trace_reader reader);

// tracer_libraries.c. Call the first under the loader lock and the guard.

void tracer_take_library(struct tracer *tracer, const struct dl_phdr_info *info);
// The function that starts at `address` and that a pattern fits, or NULL.
const struct found_function *tracer_found_at(const struct tracer *tracer, const void *address);
void tracer_drop_library(struct tracer *tracer, struct traced_library *library);

// tracer_thunks.c. The first is as the first above.

void tracer_take_imports(struct tracer *tracer, const struct dl_phdr_info *info);
void *tracer_take_binding(struct tracer *tracer, const char *method, void *address,
                          int32_t argument_bytes);
// Those of earlier recordings.
void tracer_retake_bindings(struct tracer *tracer);
