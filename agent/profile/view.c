#include "agent/profile/view.h"

#include <string.h>

#include "agent/profile/selection.h"

struct builder {
    struct view *view;
    struct selection selection;
    struct idmap children;
};

bool view_pattern_matches(const char *pattern, const char *name) {
    bool any_start = *pattern == '*';
    pattern += any_start;
    size_t length = strlen(pattern);
    bool any_end = length > 0 && pattern[length - 1] == '*';
    length -= any_end;
    size_t name_length = strlen(name);
    if (length > name_length)
        return false;
    if (any_start && any_end)
        return memmem(name, name_length, pattern, length);
    return (any_start || any_end || length == name_length) &&
           memcmp(any_start ? name + name_length - length : name, pattern, length) == 0;
}

static void count_in(uint64_t *count, uint64_t *weight, const struct profile_total *total) {
    *count = (uint64_t)add_saturating((int64_t)*count, total->count);
    *weight = (uint64_t)add_saturating((int64_t)*weight, MAX(total->weight, 0));
}

// Moves `node` down to its child with this label, and counts the samples there.
static bool descend(struct builder *builder, uint32_t *node, uint32_t label, enum frame_kind kind,
                    const struct profile_total *total) {
    uint64_t count = (uint64_t)total->count;
    struct view *view = builder->view;
    uint64_t key = idmap_pair(*node, label);
    // A first child mostly follows its parent, and then the map does without it.
    uint32_t id = *node + 1;
    const struct view_node *next = id < view->nodes.count ? &view->nodes.items[id] : NULL;
    bool follows = !next || (next->parent == *node && next->label == label);
    id = !follows ? idmap_get(&builder->children, key) : next ? id : 0;
    if (!id) {
        id = (uint32_t)view->nodes.count;
        if (!VEC_PUSH(&view->nodes,
                      (struct view_node){.parent = *node, .label = label, .kind = kind}) ||
            (!follows && !idmap_put(&builder->children, key, id)))
            return false;
    }
    struct view_node *child = &view->nodes.items[id];
    count_in(&child->total, &child->total_weight, total);
    // A majority vote in one pass (Boyer and Moore).
    if (kind == child->kind) {
        child->kind_lead += count;
    } else if (count > child->kind_lead) {
        child->kind = kind;
        child->kind_lead = count - child->kind_lead;
    } else {
        child->kind_lead -= count;
    }
    *node = id;
    return true;
}

static bool add_total(struct builder *builder, const struct profile_total *total) {
    struct selection *selection = &builder->selection;
    struct view *view = builder->view;
    uint32_t node = 0;
    if (total->event != view->event || !selection_take(selection, total))
        return VEC_PUSH(&view->leaves, node);
    VEC_EACH (root, &selection->roots)
        if (!descend(builder, &node, *root, FRAME_THREAD, total))
            return false;
    for (size_t i = 0, count = selection->stack.count; i < count; i++) {
        uint32_t frame = selection->stack.items[selection->options->reverse ? count - 1 - i : i];
        if (!descend(builder, &node, selection->frames[frame].name,
                     profile_frame(selection->profile, frame)->kind, total))
            return false;
    }
    count_in(&view->nodes.items[node].self, &view->nodes.items[node].self_weight, total);
    count_in(&view->nodes.items[0].total, &view->nodes.items[0].total_weight, total);
    return VEC_PUSH(&view->leaves, node);
}

bool view_init(struct view *view, const struct profile *profile,
               const struct view_options *options) {
    *view = (struct view){.event = profile_find_event(profile, options->event)};
    struct builder builder = {.view = view};
    selection_init(&builder.selection, profile, options);
    bool complete = VEC_PUSH(&view->nodes, (struct view_node){.kind = FRAME_THREAD});
    VEC_EACH (total, &profile->totals.list)
        complete = complete && add_total(&builder, total);
    complete = complete && !selection_is_damaged(&builder.selection);
    view->labels = builder.selection.names;
    builder.selection.names = (struct string_pool){0};
    selection_deinit(&builder.selection);
    idmap_deinit(&builder.children);
    return complete;
}

void view_deinit(struct view *view) {
    string_pool_deinit(&view->labels);
    VEC_DEINIT(&view->nodes);
    VEC_DEINIT(&view->leaves);
}

static int compare_siblings(const void *left, const void *right, void *argument) {
    const struct view *view = argument;
    const struct view_node *a = &view->nodes.items[*(const uint32_t *)left];
    const struct view_node *b = &view->nodes.items[*(const uint32_t *)right];
    if (a->parent != b->parent)
        return a->parent < b->parent ? -1 : 1;
    return strcmp(view_label(view, a), view_label(view, b));
}

struct view_links *view_link(const struct view *view) {
    size_t count = view->nodes.count;
    AUTO_FREE uint32_t *order = calloc(count, sizeof *order);
    struct view_links *links = order ? calloc(count, sizeof *links) : NULL;
    if (!links)
        return NULL;
    for (uint32_t id = 0; id < count; id++)
        order[id] = id;
    qsort_r(order + 1, count - 1, sizeof *order, compare_siblings, (void *)view);
    for (size_t i = count - 1; i > 0; i--) {
        struct view_links *parent = &links[view->nodes.items[order[i]].parent];
        links[order[i]].next_sibling = parent->first_child;
        parent->first_child = order[i];
    }
    return links;
}
