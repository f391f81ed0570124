#include "agent/samples/stack_names.h"

#define ONLY_ASKED UINT32_MAX

void stack_names_deinit(struct stack_names *names) {
    idmap_deinit(&names->ids);
    VEC_DEINIT(&names->pieces);
}

static uint32_t named(const struct stack_names *names, uint32_t stored) {
    uint32_t stack = idmap_get(&names->ids, stored);
    return stack == ONLY_ASKED ? 0 : stack;
}

bool stack_names_has(const struct stack_names *names, uint32_t stored) {
    return named(names, stored & ~STACK_CUT);
}

bool stack_names_ask(struct stack_names *names, uint32_t stored) {
    if (stack_names_has(names, stored))
        return true;
    for (stored &= ~STACK_CUT; stored && !idmap_get(&names->ids, stored);) {
        const struct stack_piece *piece = stack_table_piece(names->stacks, stored);
        for (uint32_t i = 0; i < piece->count; i++)
            frame_names_ask(names->frames, piece->frames[i]);
        idmap_put(&names->ids, stored, ONLY_ASKED); // on failure it is merely asked for again
        stored = piece->parent;
    }
    return false;
}

static uint32_t push(struct stack_names *names, uint32_t stack, uint64_t raw) {
    const uint32_t *frames;
    size_t count = frame_names_get(names->frames, raw, &frames);
    for (size_t i = 0; i < count; i++)
        if (!(stack = profile_add_stack(names->profile, stack, frames[i])))
            break;
    return count ? stack : 0;
}

uint32_t stack_names_get(struct stack_names *names, uint32_t stored, bool is_final) {
    // Down to the first piece that has been named before, and then up again.
    uint32_t stack = 0;
    names->pieces.count = 0;
    for (uint32_t id = stored & ~STACK_CUT; id && !(stack = named(names, id));
         id = stack_table_piece(names->stacks, id)->parent)
        if (!VEC_PUSH(&names->pieces, id))
            return 0;
    while (names->pieces.count > 0) {
        uint32_t id = names->pieces.items[--names->pieces.count];
        const struct stack_piece *piece = stack_table_piece(names->stacks, id);
        for (uint32_t i = 0; i < piece->count; i++)
            if (!(stack = push(names, stack, piece->frames[i])))
                return 0;
        if (is_final)
            idmap_put(&names->ids, id, stack);
    }
    return stored & STACK_CUT ? push(names, stack, raw_frame_of_gap(GAP_TABLE_FULL)) : stack;
}
