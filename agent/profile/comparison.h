// Compares two sets of runs in one profile, whose samples carry the labels `side` (`before` or
// `after`) and `run`.
#pragma once

#include "agent/profile/view.h"

enum {
    SIDE_BEFORE,
    SIDE_AFTER
};

// Of one amount over the runs of each side.
struct comparison_sums {
    double sums[2];
    double squares[2];
};

struct comparison_row {
    struct comparison_sums self;
    struct comparison_sums total;
};

struct comparison {
    struct view view;
    size_t runs[2];
    struct comparison_row *nodes;     // by node
    struct comparison_row *functions; // by label
};

#define AUTO_COMPARISON CLEANUP(comparison_deinit)

// Compares weights, or else samples. Returns false when memory runs out.
bool comparison_init(struct comparison *comparison, const struct profile *profile,
                     const struct view_options *options, bool by_weight);
void comparison_deinit(struct comparison *comparison);

static inline double comparison_mean(const struct comparison *comparison,
                                     const struct comparison_sums *sums, int side) {
    return sums->sums[side] / (double)MAX(comparison->runs[side], 1U);
}

static inline double comparison_change(const struct comparison *comparison,
                                       const struct comparison_sums *sums) {
    return comparison_mean(comparison, sums, SIDE_AFTER) -
           comparison_mean(comparison, sums, SIDE_BEFORE);
}

static inline bool comparison_knows_noise(const struct comparison *comparison) {
    return MIN(comparison->runs[SIDE_BEFORE], comparison->runs[SIDE_AFTER]) > 0 &&
           comparison->runs[SIDE_BEFORE] + comparison->runs[SIDE_AFTER] > 2;
}

// Whether Welch's t-test finds no change at the 5% level. A side with one run is taken to
// vary as the other does. False if the noise is not known.
bool comparison_is_noise(const struct comparison *comparison, const struct comparison_sums *sums);
