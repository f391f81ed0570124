// Writes a JFR file as the recording goes: one chunk, which each flush extends by the new samples
// and constants. After every flush the file is complete. No C library writes this format.
#pragma once

#include "agent/formats/jfr_constants.h"

// A zeroed writer starts a new file.
struct jfr_writer {
    struct jfr_constants constants;
    uint64_t size; // of the file
    uint64_t checkpoint_offset;
    size_t modules_written;
    size_t notes_written;
};

// Writes the profile's timeline, which the caller then empties. The `last` flush adds the quality
// of the samples. On failure errno is set, the file is as the flush before left it, and the writer
// is of no further use.
bool jfr_writer_flush(struct jfr_writer *writer, int fd, const struct profile *profile, bool last);
void jfr_writer_deinit(struct jfr_writer *writer);
