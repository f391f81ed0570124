// Reads saved profiles, of any format. Only the command links this.
//
// Each reader fills an empty profile; set its `keeps_timeline` first to get each sample's own time.
// What is wrong with a file that can still be read becomes a note. After a failure the profile is
// only good for profile_deinit.
#pragma once

#include "agent/formats/read/html.h"
#include "agent/formats/read/input.h"

enum {
    READ_DEPTH_LIMIT = 1 << 17, // frames in a stack
    READ_EVENT_LIMIT = 1024,
    READ_LABEL_LIMIT = 256 // on a sample
};

// Tells the format by the content. The path `-` is standard input. An error starts with the path.
bool read_profile(struct profile *profile, const char *path, struct error *error);
bool read_profile_bytes(struct profile *profile, const void *data, size_t size,
                        struct error *error);

bool read_jfr(struct profile *profile, struct input *input, struct error *error);
bool read_collapsed(struct profile *profile, struct input *input, struct error *error);
bool read_perf_script(struct profile *profile, struct input *input, struct error *error);
bool read_pprof(struct profile *profile, const char *data, size_t size, struct error *error);

// Whether text that starts like this is the output of `perf script`.
bool read_is_perf_script(const char *start, size_t size);

// Fails once the profile has outgrown the limit, or memory has run out.
bool read_check_memory(const struct profile *profile, struct error *error);
