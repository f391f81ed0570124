// Signal context.
#include "native/base/key_peek.h"

#include <pthread.h>

#include "native/base/guard.h"

enum {
    SLOTS_IN_BLOCK = 32,
    SEARCHED_BYTES = 1536, // of a thread's descriptor, which is larger
};

static _Atomic size_t blocks_offset;

// The descriptor holds the first block, and right after it the pointers to all blocks.
bool key_peek_init(void) {
    size_t block_size = SLOTS_IN_BLOCK * sizeof(struct key_slot);
    const uintptr_t *words = (const uintptr_t *)pthread_self();
    for (size_t at = block_size; at < SEARCHED_BYTES && !blocks_offset; at += sizeof *words)
        if (words[at / sizeof *words] == (uintptr_t)words + at - block_size)
            blocks_offset = at;
    return blocks_offset;
}

struct key_slot key_peek(unsigned key) {
    size_t offset = blocks_offset;
    if (!offset || key >= KEY_PEEK_KEYS)
        return (struct key_slot){0};
    const struct key_slot *block =
        ((const struct key_slot **)((uintptr_t)pthread_self() + offset))[key / SLOTS_IN_BLOCK];
    if (key < SLOTS_IN_BLOCK)
        return block[key];
    // An ending thread frees the later blocks before it forgets them.
    struct key_slot slot;
    return block && guard_copy(&slot, (uintptr_t)&block[key % SLOTS_IN_BLOCK], sizeof slot)
               ? slot
               : (struct key_slot){0};
}
