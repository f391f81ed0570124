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

uint32_t stack_table_add(struct record_table *table, uint32_t parent, const uint64_t *frames,
                         size_t count) {
    if (count == 0 || (parent & STACK_CUT))
        return parent;
    uint64_t hash = parent ? record_table_hash(table, parent) : 0;
    uint32_t id = record_table_find(table, hash_frames(hash, frames, count));
    if (id)
        return id;
    do {
        size_t taken = MIN(count, (size_t)STACK_PIECE_FRAMES);
        count -= taken;
        hash = hash_frames(hash, frames + count, taken);
        id = record_table_find(table, hash);
        if (!id && !(id = add_piece(table, parent, hash, frames + count, taken)))
            return parent | STACK_CUT;
        parent = id;
    } while (count > 0);
    return parent;
}
