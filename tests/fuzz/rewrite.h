// For the readers' targets: what a reader accepts must pass through every writer, and what we
// write must be read again.
#pragma once

#include "agent/formats/format.h"
#include "agent/formats/read/reader.h"
#include "agent/profile/merge.h"
#include "native/base/hash.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static inline void rewrite(struct profile *profile, const uint8_t *data, size_t size) {
    static const char *const names[] = {"jfr",     "collapsed", "svg",    "text",
                                        "summary", "pprof",     "firefox"};
    uint64_t choice = hash_bytes(0, data, size);
    const struct format *format = format_by_name(names[choice % ARRAY_LEN(names)]);
    int64_t samples = 0;
    VEC_EACH (moment, &profile->moments)
        samples = add_saturating(samples, MIN(MAX(moment->count, 0), 100000));
    if (choice & 1U << 20)
        merge_rewrite(profile, &(struct merge_options){.normalizes = true, .divisor = 3});
    if (samples > 50000) // JFR has an event for each
        return;
    AUTO_BUFFER struct buffer out = {0};
    AUTO_PROFILE struct profile again = {0};
    struct error error;
    if (!format->render(&out, profile,
                        &(struct format_options){.flat = 5, .traces = 5, .view.threads = true}) ||
        (format->render == jfr_render && !read_profile_bytes(&again, out.data, out.size, &error)))
        abort();
}

static inline int fuzz_reader(bool (*reader)(struct profile *, struct input *, struct error *),
                              const uint8_t *data, size_t size) {
    AUTO_INPUT struct input input = {0};
    AUTO_PROFILE struct profile profile = {.keeps_timeline = size & 1};
    struct error error;
    // It has no room to spare, so that a read past the end is seen.
    input.bytes = (struct buffer){malloc(size + !size), size, size};
    __builtin_memcpy(input.bytes.data, data, size);
    if (reader(&profile, &input, &error))
        rewrite(&profile, data, size);
    return 0;
}
