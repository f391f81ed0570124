// Turns each raw frame into the profile's named frames, once. For one thread at a time, under the
// guard.
//
// A frame is named when it is first asked for, while its library is still held. Better names, such
// as the functions inlined into it, may be a question to another process, whose answer comes later.
#pragma once

#include "agent/options/naming_options.h"
#include "agent/samples/store.h"
#include "native/symbols/image_source.h"

struct frame_names;

// All arguments must outlive it. `methods` is NULL without a JVM, and `registry` unless `images`
// are its. Returns NULL without memory.
struct frame_names *frame_names_create(struct profile *profile, const struct store *store,
                                       const struct record_table *methods,
                                       struct image_source images, struct registry *registry,
                                       const struct naming_options *options);
void frame_names_destroy(struct frame_names *names);

void frame_names_ask(struct frame_names *names, uint64_t raw);

// Reads the kernel's symbols now, and not at the first kernel frame.
void frame_names_read_kernel(struct frame_names *names);

// The number of questions so far, and how many from the first on are settled: answered or given up.
uint64_t frame_names_questions(const struct frame_names *names);
uint64_t frame_names_settled(const struct frame_names *names);

// Sends the questions and takes the answers, waiting at most `wait_ns` for those that are open.
void frame_names_exchange(struct frame_names *names, int64_t wait_ns);

// The best that is known now, outermost first, and valid until the next call. Asks if need be.
// Returns how many frames that is; 0 when memory runs out.
size_t frame_names_get(struct frame_names *names, uint64_t raw, const uint32_t **frames);

// Call this when all queued samples have been asked for: it gives back what unloaded libraries
// hold.
void frame_names_release_unloaded(struct frame_names *names);
