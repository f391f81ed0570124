#include "agent/profile/comparison.h"

#include <math.h>
#include <string.h>

#include "agent/profile/ranking.h"

struct amounts {
    double self;
    double total;
};

void comparison_deinit(struct comparison *comparison) {
    view_deinit(&comparison->view);
    free(comparison->nodes);
    free(comparison->functions);
}

// Moves one run's amounts into the sums.
static void add_run(struct comparison_row *rows, struct amounts *amounts, size_t count, int side) {
    for (size_t i = 0; i < count; i++) {
        rows[i].self.sums[side] += amounts[i].self;
        rows[i].self.squares[side] += amounts[i].self * amounts[i].self;
        rows[i].total.sums[side] += amounts[i].total;
        rows[i].total.squares[side] += amounts[i].total * amounts[i].total;
        amounts[i] = (struct amounts){0};
    }
}

static void sum_up(const struct view *view, const bool *is_outermost, struct amounts *nodes,
                   struct amounts *functions) {
    for (size_t id = view->nodes.count - 1; id > 0; id--) {
        const struct view_node *node = &view->nodes.items[id];
        nodes[id].total += nodes[id].self;
        nodes[node->parent].total += nodes[id].total;
        functions[node->label].self += nodes[id].self;
        functions[node->label].total += is_outermost[id] ? nodes[id].total : 0;
    }
}

// The run of each total, as its side and the text of its name.
static uint64_t *find_runs(const struct profile *profile) {
    uint64_t *runs = calloc(profile->totals.list.count + 1, sizeof *runs);
    for (size_t i = 0; runs && i < profile->totals.list.count; i++) {
        uint32_t labels = profile->totals.list.items[i].labels;
        const char *side = profile_text(profile, profile_find_label(profile, labels, "side"));
        runs[i] =
            idmap_pair(profile_find_label(profile, labels, "run"), strcmp(side, "after") == 0);
    }
    return runs;
}

bool comparison_init(struct comparison *comparison, const struct profile *profile,
                     const struct view_options *options, bool by_weight) {
    *comparison = (struct comparison){0};
    const struct view *view = &comparison->view;
    if (!view_init(&comparison->view, profile, options))
        return false;
    size_t label_count = string_pool_end(&view->labels);
    comparison->nodes = calloc(view->nodes.count, sizeof *comparison->nodes);
    comparison->functions = calloc(label_count, sizeof *comparison->functions);
    AUTO_FREE struct amounts *nodes = calloc(view->nodes.count, sizeof *nodes);
    AUTO_FREE struct amounts *functions = calloc(label_count, sizeof *functions);
    AUTO_FREE bool *is_outermost = ranking_outermost(view);
    AUTO_FREE uint64_t *runs = find_runs(profile);
    if (!comparison->nodes || !comparison->functions || !nodes || !functions || !is_outermost ||
        !runs)
        return false;
    // A run counts even if the filters leave nothing of it.
    const uint64_t done = UINT64_MAX;
    for (size_t first = 0; first < view->leaves.count; first++) {
        uint64_t run = runs[first];
        if (run == done)
            continue;
        for (size_t i = first; i < view->leaves.count; i++) {
            const struct profile_total *total = &profile->totals.list.items[i];
            if (runs[i] == run && view->leaves.items[i])
                nodes[view->leaves.items[i]].self +=
                    (double)(by_weight ? total->weight : total->count);
            runs[i] = runs[i] == run ? done : runs[i];
        }
        int side = (int)(run & 1);
        comparison->runs[side]++;
        sum_up(view, is_outermost, nodes, functions);
        add_run(comparison->nodes, nodes, view->nodes.count, side);
        add_run(comparison->functions, functions, label_count, side);
    }
    return true;
}

// The two-sided 5% point of Student's t. From 3 degrees on, a series in 1/degrees is within 1%.
static double critical_t(double degrees) {
    static const double few[] = {12.706, 4.303, 3.182};
    if (degrees >= 3)
        return 1.96 + (2.372 + (2.823 + (2.556 + 1.59 / degrees) / degrees) / degrees) / degrees;
    size_t whole = degrees >= 2 ? 2 : 1;
    // Its logarithm is nearly a straight line in 1/degrees.
    double share = (1 / MAX(degrees, 1) - 1.0 / (double)whole) /
                   (1.0 / (double)(whole + 1) - 1.0 / (double)whole);
    return few[whole - 1] * pow(few[whole] / few[whole - 1], share);
}

bool comparison_is_noise(const struct comparison *comparison, const struct comparison_sums *sums) {
    if (!comparison_knows_noise(comparison))
        return false;
    double variance = 0; // of the change
    double spread = 0;
    for (int side = SIDE_BEFORE; side <= SIDE_AFTER; side++) {
        int known = comparison->runs[side] > 1 ? side : 1 - side;
        double runs = (double)comparison->runs[known];
        double squares = sums->squares[known] - sums->sums[known] * sums->sums[known] / runs;
        double of_mean = MAX(squares, 0) / (runs - 1) / (double)comparison->runs[side];
        variance += of_mean;
        spread += of_mean * of_mean / (runs - 1);
    }
    const size_t *runs = comparison->runs;
    double degrees =
        MIN(runs[0], runs[1]) == 1 ? (double)(runs[0] + runs[1] - 2) : variance * variance / spread;
    return spread > 0 &&
           fabs(comparison_change(comparison, sums)) < critical_t(degrees) * sqrt(variance);
}
