#include "agent/cli/executors.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

#include "agent/cli/job_folder.h"
#include "native/base/hash.h"

enum {
    BUSIEST_KEPT = 24,
    IDLEST_KEPT = 8
};

static const char pool_label[] = "(others)";

void executors_init(struct executors *executors, const saved_paths *paths) {
    size_t count = 0;
    *executors = (struct executors){0};
    VEC_EACH (path, paths) {
        count += job_folder_names_executor(*path);
        executors->has_series |= fnmatch("executor-*.*.jfr*", basename(*path), 0) == 0;
    }
    executors->is_choosing = count > BUSIEST_KEPT + IDLEST_KEPT;
}

void executors_deinit(struct executors *executors) {
    VEC_DEINIT(&executors->candidates);
    idmap_deinit(&executors->places);
    idmap_deinit(&executors->pooled);
}

static uint64_t key_of(const char *name) {
    return hash_bytes(0, name, strlen(name));
}

const char *executors_name_in(const struct profile *profile) {
    uint32_t name = 0;
    VEC_EACH (label, &profile->labels.list) {
        if (strcmp(profile_text(profile, label->key), "executor") != 0)
            continue;
        if (name && name != label->value)
            return "";
        name = label->value;
    }
    return name ? profile_text(profile, name) : NULL;
}

static int64_t weight_in_stages(const struct profile *input) {
    int64_t weight = 0;
    VEC_EACH (total, &input->totals.list)
        if (total->event == 1 && profile_find_label(input, total->labels, "stage"))
            weight = add_saturating(weight, total->weight);
    return weight;
}

static bool is_in_the_middle(const struct executors *executors, int64_t weight) {
    size_t above = 0;
    size_t below = 0;
    VEC_EACH (other, &executors->candidates) {
        above += other->weight >= weight;
        below += other->weight <= weight;
    }
    return above >= BUSIEST_KEPT && below >= IDLEST_KEPT &&
           executors->candidates.count >= BUSIEST_KEPT + IDLEST_KEPT;
}

bool executors_defer(struct executors *executors, const char *name, const struct profile *input) {
    uint64_t key = key_of(name);
    if (!executors->is_choosing || !*name || idmap_get(&executors->pooled, key))
        return false;
    int64_t weight = weight_in_stages(input);
    uint32_t place = idmap_get(&executors->places, key);
    if (place) {
        int64_t *sum = &executors->candidates.items[place - 1].weight;
        *sum = add_saturating(*sum, weight);
    } else if (!executors->has_series && is_in_the_middle(executors, weight)) {
        executors->out_of_memory |= !idmap_put(&executors->pooled, key, 1);
        return false;
    } else {
        executors->out_of_memory |=
            !VEC_PUSH(&executors->candidates, (struct executor){key, weight}) ||
            !idmap_put(&executors->places, key, (uint32_t)executors->candidates.count);
    }
    return true;
}

static int compare_executors(const void *left, const void *right) {
    const struct executor *a = left;
    const struct executor *b = right;
    return a->weight != b->weight ? (a->weight < b->weight) - (a->weight > b->weight)
                                  : (a->key > b->key) - (a->key < b->key);
}

void executors_choose(struct executors *executors) {
    struct executor *ranked = executors->candidates.items;
    executors->is_choosing = false;
    if (!ranked)
        return;
    qsort(ranked, executors->candidates.count, sizeof *ranked, compare_executors);
    for (size_t i = BUSIEST_KEPT; i + IDLEST_KEPT < executors->candidates.count; i++)
        executors->out_of_memory |= !idmap_put(&executors->pooled, ranked[i].key, 1);
}

const char *executors_pool_of(const struct executors *executors, const char *name) {
    return idmap_get(&executors->pooled, key_of(name)) ? pool_label : NULL;
}

void executors_name_pool(const struct executors *executors, struct profile *sum) {
    sum->out_of_memory |= executors->out_of_memory;
    if (executors->pooled.count == 0)
        return;
    char text[32]; // the viewer reads the number
    snprintf(text, sizeof text, "%zu others", executors->pooled.count);
    uint32_t before = profile_add_text(sum, pool_label);
    uint32_t after = profile_add_text(sum, text);
    VEC_EACH (label, &sum->labels.list)
        if (label->value == before)
            label->value = after;
}
