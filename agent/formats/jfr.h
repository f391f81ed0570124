// Writes a JFR file as the recording goes: each flush extends the last chunk by the new samples and
// constants. After every flush the file is complete. No C library writes this format.
#pragma once

#include "agent/formats/jfr_samples.h"

enum {
    JFR_FORMAT_VERSION = 1 // of what we add to JFR; see docs/outputs.md
};

// A zeroed writer starts a new file.
struct jfr_writer {
    struct jfr_samples samples;
    uint64_t size; // of the file
    uint64_t chunk_offset;
    int64_t chunk_start_ns;     // in the profile's time
    uint64_t checkpoint_offset; // in the chunk
    size_t modules_written;
    size_t notes_written;
};

// The first flush writes all that the profile has, and later ones its timeline, which the caller
// empties after each. The `last` adds the counters and the quality of the samples; more may follow
// it. On failure errno is set, the file is as the flush before left it, and the writer is of no
// further use.
bool jfr_writer_flush(struct jfr_writer *writer, int fd, const struct profile *profile, bool last);

// Makes the next flush start a chunk, which repeats the constants that it needs.
void jfr_writer_end_chunk(struct jfr_writer *writer, const struct profile *profile);
void jfr_writer_deinit(struct jfr_writer *writer);
