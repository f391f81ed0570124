// Collapsed stacks: one line for each, with its frames from the root and then its count.
#include "agent/formats/format.h"

#include <inttypes.h>

bool collapsed_render(struct buffer *out, const struct profile *profile,
                      const struct format_options *options) {
    AUTO_VIEW struct view view = {0};
    if (!view_init(&view, profile, &options->view))
        return false;
    AUTO_FREE const struct view_node **path = calloc(view.nodes.count, sizeof(void *));
    if (!path)
        return false;
    VEC_EACH (leaf, &view.nodes) {
        if (leaf->self == 0)
            continue;
        size_t depth = 0;
        for (const struct view_node *node = leaf; node != view.nodes.items;
             node = &view.nodes.items[node->parent])
            path[depth++] = node;
        while (depth-- > 0) {
            format_add_on_one_line(out, view_label(&view, path[depth]), true);
            buffer_add_byte(out, depth > 0 ? ';' : ' ');
        }
        buffer_printf(out, "%" PRIu64 "\n", options->total ? leaf->self_weight : leaf->self);
    }
    return !out->failed;
}
