#include "agent/profile/ranking.h"

#include <string.h>

bool *ranking_outermost(const struct view *view) {
    AUTO_FREE struct view_links *links = view_link(view);
    AUTO_FREE uint32_t *open = calloc(string_pool_end(&view->labels), sizeof *open);
    bool *is_outermost = links && open ? calloc(view->nodes.count, sizeof *is_outermost) : NULL;
    const struct view_node *nodes = view->nodes.items;
    for (uint32_t id = is_outermost ? links[0].first_child : 0; id;) {
        is_outermost[id] = open[nodes[id].label]++ == 0;
        uint32_t next = links[id].first_child;
        for (; id && !next; id = nodes[id].parent) {
            open[nodes[id].label]--;
            next = links[id].next_sibling;
        }
        id = next;
    }
    return is_outermost;
}

struct order {
    const struct view *view;
    bool by_total;
};

static int compare_rows(const void *left, const void *right, void *argument) {
    const struct order *order = argument;
    const struct ranking_row *a = left;
    const struct ranking_row *b = right;
    const uint64_t keys[][2] = {{a->self_weight, b->self_weight},
                                {a->total_weight, b->total_weight},
                                {a->self_weight, b->self_weight},
                                {a->self, b->self}};
    for (size_t i = order->by_total; i < ARRAY_LEN(keys); i++)
        if (keys[i][0] != keys[i][1])
            return keys[i][0] < keys[i][1] ? 1 : -1;
    return strcmp(string_pool_get(&order->view->labels, a->label),
                  string_pool_get(&order->view->labels, b->label));
}

bool ranking_init(ranking *rows, const struct view *view, bool by_total) {
    *rows = (ranking){0};
    size_t count = string_pool_end(&view->labels);
    AUTO_FREE bool *is_outermost = ranking_outermost(view);
    if (!is_outermost || !VEC_RESERVE(rows, count))
        return false;
    for (uint32_t id = 1; id < view->nodes.count; id++) {
        const struct view_node *node = &view->nodes.items[id];
        struct ranking_row *row = &rows->items[node->label];
        if (node->total > row->total)
            row->kind = node->kind;
        row->label = node->label;
        row->self += node->self;
        row->self_weight += node->self_weight;
        row->total += is_outermost[id] ? node->total : 0;
        row->total_weight += is_outermost[id] ? node->total_weight : 0;
    }
    for (size_t i = 0; i < count; i++)
        if (rows->items[i].total > 0)
            rows->items[rows->count++] = rows->items[i];
    qsort_r(rows->items, rows->count, sizeof *rows->items, compare_rows,
            &(struct order){view, by_total});
    return true;
}
