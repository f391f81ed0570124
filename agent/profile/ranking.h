// A view's functions, with what each took by itself and with its callees.
#pragma once

#include "agent/profile/view.h"

struct ranking_row {
    uint32_t label;
    enum frame_kind kind;
    uint64_t self; // samples
    uint64_t total;
    uint64_t self_weight;
    uint64_t total_weight;
};

typedef VEC(struct ranking_row) ranking;

static inline void ranking_deinit(ranking *rows) {
    VEC_DEINIT(rows);
}

#define AUTO_RANKING CLEANUP(ranking_deinit)

// The heaviest comes first, by its own weight or its total. Returns false when memory runs out.
bool ranking_init(ranking *rows, const struct view *view, bool by_total);

// By node: whether none of its callers is the same function, so that recursion counts once. The
// caller frees it. Returns NULL when memory runs out.
bool *ranking_outermost(const struct view *view);
