// Signal context.
#include "native/base/stack_table.h"

#include "native/base/hash.h"

// The chain from one frame to the next is short, so that the processor mixes several at once.
static uint64_t hash_frames(uint64_t hash, const uint64_t *frames, size_t count) {
    while (count > 0)
        hash =
            (hash << 29 | hash >> 35) * UINT64_C(0x9e3779b97f4a7c15) + hash_add(0, frames[--count]);
    return hash;
}

static uint32_t add_piece(struct record_table *table, uint32_t parent, uint64_t hash,
                          const uint64_t *frames, size_t count) {
    uint32_t id = record_table_reserve(table, sizeof(struct stack_piece) + count * sizeof *frames);
    if (!id)
        return 0;
    struct stack_piece *piece = record_table_data(table, id);
    piece->parent = parent;
    piece->count = (uint32_t)count;
    for (size_t i = 0; i < count; i++)
        piece->frames[i] = frames[count - 1 - i];
    return record_table_publish(table, id, hash);
}

// The frames that are left to store, and the stack under them.
struct rest {
    size_t count;
    uint64_t hash;
    uint32_t parent;
};

static struct rest after_piece(struct rest rest, const uint64_t *frames) {
    size_t taken = MIN(rest.count, (size_t)STACK_PIECE_FRAMES);
    return (struct rest){rest.count - taken,
                         hash_frames(rest.hash, frames + rest.count - taken, taken)};
}

// Each look-up misses the processor's cache, and a new stack is mostly new at its leaf end alone.
// So the search goes from there. Returns `start` if it finds nothing nearby.
static struct rest find_known_part(const struct record_table *table, struct rest start,
                                   const uint64_t *frames) {
    enum {
        NEARBY = 8
    };
    struct rest last[NEARBY];
    size_t pieces = 0;
    for (struct rest rest = start; rest.count > 0; pieces++) {
        last[pieces % NEARBY] = rest = after_piece(rest, frames);
        if (rest.count < (size_t)NEARBY / 2 * STACK_PIECE_FRAMES)
            record_table_prefetch(table, rest.hash);
    }
    for (size_t back = 1; back <= MIN(pieces, (size_t)NEARBY); back++) {
        struct rest rest = last[(pieces - back) % NEARBY];
        if ((rest.parent = record_table_find(table, rest.hash)))
            return rest;
    }
    return start;
}

uint32_t stack_table_add(struct record_table *table, uint32_t parent, const uint64_t *frames,
                         size_t count) {
    if (parent & STACK_CUT)
        return parent;
    struct rest rest = {count, parent ? record_table_hash(table, parent) : 0, parent};
    for (rest = find_known_part(table, rest, frames); rest.count > 0;) {
        struct rest next = after_piece(rest, frames);
        next.parent = record_table_find(table, next.hash);
        if (!next.parent &&
            !(next.parent = add_piece(table, rest.parent, next.hash, frames + next.count,
                                      rest.count - next.count)))
            return rest.parent | STACK_CUT;
        rest = next;
    }
    return rest.parent;
}
