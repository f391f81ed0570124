// Which executors of a large job keep their own label in a merge: those with the most and the least
// work in stages. The others share one, so that the merged profile grows with the distinct stacks
// and not with the executors.
#pragma once

#include "agent/cli/saved.h"

struct executor {
    uint64_t key; // the hash of its name
    int64_t weight;
};

struct executors {
    bool is_choosing;
    bool has_series; // an executor may have several files
    VEC(struct executor) candidates;
    struct idmap places; // in `candidates`, from 1, until the choice
    struct idmap pooled;
    bool out_of_memory;
};

void executors_init(struct executors *executors, const saved_paths *paths);
void executors_deinit(struct executors *executors);

// The value of the label `executor`, "" if it has several, or NULL if it has none.
const char *executors_name_in(const struct profile *profile);

// Whether this input may still keep its label, and so has to be read again after the choice. Most
// need not be.
bool executors_defer(struct executors *executors, const char *name, const struct profile *input);
void executors_choose(struct executors *executors);

// The label that this executor shares with others, or NULL.
const char *executors_pool_of(const struct executors *executors, const char *name);
// Makes that label tell their number, as in `968 others`. Nothing may be merged afterwards.
void executors_name_pool(const struct executors *executors, struct profile *sum);
