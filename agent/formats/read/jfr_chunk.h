// Takes a JFR file apart into chunks, and finds the whole part of one that is torn.
#pragma once

#include "agent/formats/read/input.h"
#include "agent/formats/read/jfr_types.h"

enum {
    JFR_HEADER_SIZE = 68
};

struct jfr_constant {
    uint32_t offset;
    uint32_t meaning; // 0 until the reader has put here what it made of it
    uint32_t total;   // for a stack: that of its last sample
};

struct jfr_chunk {
    const uint8_t *data; // in the input's window
    size_t size;         // of the whole part; 0 if there is none
    size_t taken;        // from the input
    int64_t start_epoch_ns;
    int64_t duration_ns;
    int64_t start_ticks;
    double tick_ns;
    bool is_torn;
    bool is_unfinished; // the JDK's recorder was still writing it
    size_t metadata_offset;
    size_t checkpoint_offset;
    struct jfr_types types;
    VEC(struct jfr_constant) constants;
};

// Set the input, and zero the rest.
struct jfr_file {
    struct input *input;
    struct jfr_chunk chunk;
    uint64_t kept_bytes;
    uint64_t lost_bytes;
    bool is_torn;
};

#define AUTO_JFR_FILE CLEANUP(jfr_file_deinit)

void jfr_file_deinit(struct jfr_file *file);

// Moves on to the next chunk that has a whole part. At the end it returns false, with the input's
// `failure` set if the file is of no use.
bool jfr_file_next(struct jfr_file *file);

// The header that describes the chunk's whole part.
void jfr_chunk_header(const struct jfr_chunk *chunk, uint8_t header[JFR_HEADER_SIZE]);

// Moves `at`, which starts at JFR_HEADER_SIZE, past one event. `body` gets what follows its type.
static inline bool jfr_chunk_next_event(const struct jfr_chunk *chunk, size_t *at, uint64_t *type,
                                        struct cursor *body) {
    *body = (struct cursor){chunk->data, chunk->size, *at};
    uint64_t size = jfr_read_number(body);
    *type = jfr_read_number(body);
    if (body->failed || size > chunk->size - *at || *at + size < body->at)
        return false;
    body->size = *at += size;
    return true;
}

static inline struct cursor jfr_chunk_at(const struct jfr_chunk *chunk, uint64_t offset) {
    return (struct cursor){chunk->data, chunk->size, MIN(offset, chunk->size)};
}

int64_t jfr_chunk_ns(const struct jfr_chunk *chunk, int64_t ticks);

// The constant that a field refers to, or NULL.
struct jfr_constant *jfr_chunk_constant(const struct jfr_chunk *chunk,
                                        const struct jfr_record *record, enum jfr_slot slot);
// Reads that constant. Where there is none, `found` has no values.
void jfr_chunk_follow(const struct jfr_chunk *chunk, const struct jfr_record *record,
                      enum jfr_slot slot, struct jfr_record *found);

// The text of a string, or of a constant that wraps one, in place of what `out` held.
const char *jfr_chunk_text(const struct jfr_chunk *chunk, const struct jfr_record *record,
                           enum jfr_slot slot, struct buffer *out);
