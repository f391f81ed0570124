// The profile model, which every writer reads. For one thread at a time.
//
// Everything is interned under dense ids that start at 1 and only ever grow, so a writer can tell
// what is new. Texts are ids in `strings`. When memory runs out an addition returns 0, and
// profile_is_damaged says so from then on.
#pragma once

#include "native/base/string_pool.h"

#define STRADDLE_VERSION "0.1.0"
// The event of a file that names none.
#define PROFILE_UNKNOWN_EVENT "samples"

enum frame_kind {
    FRAME_INTERPRETED,
    FRAME_C1,
    FRAME_C2,
    FRAME_INLINED,
    FRAME_JAVA, // of unknown tier
    FRAME_NATIVE,
    FRAME_NATIVE_INLINED, // into the frame before it, whose module and offset it shares
    FRAME_JVM,
    FRAME_STUB,
    FRAME_KERNEL,
    FRAME_MARKER, // stands where frames are missing
    FRAME_DETAIL, // no code, but what the event is about: the class of an object or of a lock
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
    uint16_t is_system; // the C library, which starts every thread
    uint16_t is_jvm;
    uint64_t start; // of its code in the process; 0 if unknown
    uint64_t end;
    uint64_t start_offset; // what a frame at `start` has as its offset; 0 if unknown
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
    uint32_t file;  // of the line, for native code; 0 if unknown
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

enum profile_unit {
    UNIT_NANOSECONDS,
    UNIT_BYTES,
    UNIT_EVENTS
};

// What was sampled: `cpu`, `wall`, `alloc`, `nativemem:live`, `trace:FUNCTION` and so on.
struct profile_event {
    uint32_t name;
    uint32_t unit;    // of weights and of the interval
    uint32_t engine;  // a text, such as `perf_events`; 0 for none
    int64_t interval; // 0 if every occurrence counts
};

// A set of labels is one label on top of a smaller set, in the order of their keys. 0 is the empty
// set. Labels also tell a sample's `process`, and its thread's `state`.
struct profile_label {
    uint32_t parent;
    uint32_t key;
    uint32_t value;
};

struct profile_sample {
    int64_t time_ns; // since the start
    uint32_t event;
    uint32_t thread;
    uint32_t labels;
    uint32_t stack;
    // Both are negative where an event of live memory takes an earlier sample back, with its time.
    int64_t count;
    int64_t weight;
    // Only in the timeline, and 0 if unknown: the one block, object or lock that was sampled.
    uint64_t address;
    int64_t size;
};

// The sum of the samples that are alike. One whose count is not above 0 is shown nowhere.
struct profile_total {
    uint32_t event;
    uint32_t thread;
    uint32_t labels;
    uint32_t stack;
    int64_t count;
    int64_t weight;
    uint64_t last_moment; // its index plus one
};

enum {
    PROFILE_SLOTS = 512
};

// A total's share in one slot of time. A total and a slot may have several, to be added up.
struct profile_moment {
    uint32_t total;
    uint32_t slot; // starts at `slot * slot_ns`
    int64_t count;
    int64_t weight;
};

// An exact number that belongs to no stack, such as the `calls` (name) of a native method (subject)
// in the group `jni`. Merging adds them up.
struct profile_counter {
    uint32_t group;
    uint32_t subject;
    uint32_t name;
    int64_t value;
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

    VEC(struct profile_event) events; // the first is the one that single-valued formats take
    INTERNED(struct profile_label) labels;
    INTERNED(struct profile_counter) counters;

    INTERNED(struct profile_total) totals;
    // Slots widen to stay within PROFILE_SLOTS, and to keep the moments near their limit.
    VEC(struct profile_moment) moments;
    int64_t slot_ns;
    size_t moment_limit; // 0 for the default
    bool keeps_timeline;
    bool timeline_is_cut;                // it lacks samples that the totals have
    VEC(struct profile_sample) timeline; // every sample as it came

    // Optional: it sees each sample first, and returns true to keep it out of the profile.
    bool (*intercept)(void *argument, const struct profile_sample *sample);
    void *intercept_argument;

    int64_t start_epoch_ns;
    int64_t duration_ns;
    int32_t pid;
    uint32_t command;
    uint32_t jvm_name;
    uint32_t jvm_version;
    VEC(uint32_t) notes; // what the user should know when reading it

    bool has_thread_frames; // it was read from stacks that showed their threads

    bool out_of_memory;
};

#define AUTO_PROFILE CLEANUP(profile_deinit)

// Leaves it zeroed, which is an empty profile.
void profile_deinit(struct profile *profile);

uint32_t profile_add_text(struct profile *profile, const char *text);
uint32_t profile_add_module(struct profile *profile, struct profile_module module);
uint32_t profile_add_function(struct profile *profile, struct profile_function function);
uint32_t profile_add_frame(struct profile *profile, struct profile_frame frame);
uint32_t profile_add_stack(struct profile *profile, uint32_t parent, uint32_t frame);
uint32_t profile_add_thread(struct profile *profile, struct profile_thread thread);
// Gives the event of this name if there is one already.
uint32_t profile_add_event(struct profile *profile, struct profile_event event);
// The set `labels` with the text `key` set to the text `value`, or without it if that is 0.
uint32_t profile_set_label(struct profile *profile, uint32_t labels, uint32_t key, uint32_t value);
// The counter starts at 0. The pointer is valid until the next call, and NULL without memory.
int64_t *profile_counter(struct profile *profile, const char *group, const char *subject,
                         const char *name);
// Returns the id of the sample's total.
uint32_t profile_add_sample(struct profile *profile, struct profile_sample sample);
// The same, but quicker if its total is `guess`, which may be 0.
uint32_t profile_add_sample_near(struct profile *profile, struct profile_sample sample,
                                 uint32_t guess);
// Returns false if the profile has this note already.
bool profile_add_note(struct profile *profile, const char *text);

// Each gives 0 if there is none. NULL names the first event.
uint32_t profile_find_event(const struct profile *profile, const char *name);
uint32_t profile_find_label(const struct profile *profile, uint32_t labels, const char *key);
uint32_t profile_find_total(const struct profile *profile, const struct profile_sample *sample);

// How many runs it is the mean of; 1 for any other profile. Nanoseconds, bytes and counters are
// then per run. Samples and other events are still sums, since most would be rounded to 0.
int64_t profile_runs(const struct profile *profile);
void profile_set_runs(struct profile *profile, int64_t runs);
bool profile_is_runs_counter(const struct profile *profile, const struct profile_counter *counter);

// The bytes that it takes, but for its timeline.
size_t profile_memory(const struct profile *profile);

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
PROFILE_GETTER(event, events)
PROFILE_GETTER(label, labels.list)
PROFILE_GETTER(total, totals.list)

static inline const char *profile_frame_name(const struct profile *profile,
                                             const struct profile_frame *frame) {
    return profile_text(profile, profile_function(profile, frame->function)->name);
}
