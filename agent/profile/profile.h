// The profile model, which every writer reads. For one thread at a time.
//
// Everything is interned under dense ids that start at 1 and only ever grow, so a writer can tell
// what is new. Texts are ids in `strings`. When memory runs out an addition returns 0, and
// profile_is_damaged says so from then on.
#pragma once

#include "native/base/string_pool.h"

#define STRADDLE_VERSION "0.1.0"

enum frame_kind {
    FRAME_INTERPRETED,
    FRAME_C1,
    FRAME_C2,
    FRAME_INLINED,
    FRAME_JAVA, // of unknown tier
    FRAME_NATIVE,
    FRAME_JVM,
    FRAME_STUB,
    FRAME_KERNEL,
    FRAME_MARKER, // stands where frames are missing
    FRAME_THREAD, // only in views
    FRAME_KIND_COUNT
};

static inline bool frame_kind_is_java(enum frame_kind kind) {
    return kind <= FRAME_JAVA;
}

struct profile_module {
    uint32_t name;
    uint32_t path;
    uint32_t build_id;  // in hex
    uint32_t is_system; // the C library, which starts every thread
    uint64_t start;     // of its code in the process; 0 if unknown
    uint64_t end;
};

struct profile_function {
    uint32_t name;
    uint32_t class_name; // Java only, with slashes
    uint32_t signature;  // Java only
    uint32_t module;     // native only
    uint16_t modifiers;  // Java only
    uint16_t is_mangled; // C++ or Rust
};

struct profile_frame {
    uint32_t function;
    uint32_t kind;
    uint32_t line;  // 0 if unknown
    int32_t offset; // the bci, or the offset in the module; -1 if unknown
};

// A stack is its leaf frame on top of a shorter stack.
struct profile_stack {
    uint32_t parent; // 0 at the root
    uint32_t frame;
};

struct profile_thread {
    int32_t tid;
    uint32_t os_name;
    uint32_t java_name;
    int64_t java_id;
};

// `count` intervals of the event.
struct profile_sample {
    int64_t time_ns; // since the start; in a total, that of its first sample
    uint32_t thread;
    uint32_t stack;
    uint64_t count;
};

// Items that are equal byte for byte share an id, so these types have no padding.
#define INTERNED(type)                                                                             \
    struct {                                                                                       \
        VEC(type) list;                                                                            \
        struct idmap ids;                                                                          \
    }

struct profile {
    struct string_pool strings;
    INTERNED(struct profile_module) modules;
    INTERNED(struct profile_function) functions;
    INTERNED(struct profile_frame) frames;
    INTERNED(struct profile_stack) stacks;
    VEC(struct profile_thread) threads;

    INTERNED(struct profile_sample) totals; // by thread and stack
    bool keeps_timeline;
    VEC(struct profile_sample) timeline; // its reader empties it

    uint32_t event;
    int64_t interval_ns;
    uint32_t engine;
    int64_t start_epoch_ns;
    int64_t duration_ns;
    int32_t pid;
    uint32_t command;
    uint32_t jvm_name;
    uint32_t jvm_version;
    VEC(uint32_t) notes; // what the user should know when reading it

    bool out_of_memory;
};

void profile_deinit(struct profile *profile);

uint32_t profile_add_text(struct profile *profile, const char *text);
uint32_t profile_add_module(struct profile *profile, struct profile_module module);
uint32_t profile_add_function(struct profile *profile, struct profile_function function);
uint32_t profile_add_frame(struct profile *profile, struct profile_frame frame);
uint32_t profile_add_stack(struct profile *profile, uint32_t parent, uint32_t frame);
uint32_t profile_add_thread(struct profile *profile, struct profile_thread thread);
void profile_add_sample(struct profile *profile, struct profile_sample sample);
// Returns false if the profile has this note already.
bool profile_add_note(struct profile *profile, const char *text);

static inline bool profile_is_damaged(const struct profile *profile) {
    return profile->out_of_memory || profile->strings.bytes.failed;
}

static inline const char *profile_text(const struct profile *profile, uint32_t id) {
    return string_pool_get(&profile->strings, id);
}

// These take an id other than 0.
#define PROFILE_GETTER(name, list)                                                                 \
    static inline struct profile_##name *profile_##name(const struct profile *profile,             \
                                                        uint32_t id) {                             \
        return &profile->list.items[id - 1];                                                       \
    }
PROFILE_GETTER(module, modules.list)
PROFILE_GETTER(function, functions.list)
PROFILE_GETTER(frame, frames.list)
PROFILE_GETTER(stack, stacks.list)
PROFILE_GETTER(thread, threads)

static inline const char *profile_frame_name(const struct profile *profile,
                                             const struct profile_frame *frame) {
    return profile_text(profile, profile_function(profile, frame->function)->name);
}
