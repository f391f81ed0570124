// Collapsed stacks: one line for each, with its frames from the root and then its count.
#include "agent/formats/diff.h"

#include "agent/formats/number.h"

enum {
    DRAIN_SIZE = 1 << 20
};

struct span {
    size_t start;
    size_t size;
};

struct writer {
    const struct view *view;
    struct buffer names;
    struct span *spans; // in `names`, by label
    uint32_t *path;
};

static void writer_deinit(struct writer *writer) {
    buffer_deinit(&writer->names);
    free(writer->spans);
    free(writer->path);
}

static bool writer_init(struct writer *writer, const struct view *view) {
    uint32_t count = string_pool_end(&view->labels);
    *writer = (struct writer){view, .spans = calloc(count, sizeof *writer->spans),
                              .path = calloc(view->nodes.count, sizeof *writer->path)};
    for (uint32_t id = 0; writer->spans && id < count; id++) {
        size_t start = writer->names.size;
        format_add_on_one_line(&writer->names, id ? string_pool_get(&view->labels, id) : "?", true);
        writer->spans[id] = (struct span){start, writer->names.size - start};
    }
    return writer->spans && writer->path && !writer->names.failed;
}

static void add_stack(struct buffer *out, const struct writer *writer, uint32_t id,
                      const struct format_options *options) {
    const struct view_node *nodes = writer->view->nodes.items;
    if (options->drain && out->size >= DRAIN_SIZE)
        options->drain(out, options->drain_argument);
    size_t depth = 0;
    for (; id; id = nodes[id].parent)
        writer->path[depth++] = id;
    while (depth-- > 0) {
        const struct view_node *node = &nodes[writer->path[depth]];
        const struct span *span = &writer->spans[node->label];
        buffer_add(out, writer->names.data + span->start, span->size);
        if (node->kind == FRAME_DETAIL &&
            writer->names.data[span->start] !=
                '[') // as async-profiler spells the class of an object or a lock
            buffer_add_text(out, "_[i]");
        buffer_add_byte(out, depth > 0 ? ';' : ' ');
    }
}

bool collapsed_render(struct buffer *out, const struct profile *profile,
                      const struct format_options *options) {
    AUTO_VIEW struct view view = {0};
    CLEANUP(writer_deinit) struct writer writer = {0};
    if (!view_init(&view, profile, &options->view) || !writer_init(&writer, &view))
        return false;
    int64_t runs = number_weight_runs(
        profile, options->total ? number_event(profile, view.event).unit : UNIT_EVENTS);
    for (uint32_t id = 1; id < view.nodes.count; id++) {
        const struct view_node *node = &view.nodes.items[id];
        if (node->self == 0)
            continue;
        add_stack(out, &writer, id, options);
        buffer_add_text(out,
                        number_per_run(options->total ? node->self_weight : node->self, runs).text);
        buffer_add_byte(out, '\n');
    }
    return !out->failed;
}

bool diff_render_collapsed(struct buffer *out, const struct profile *profile,
                           const struct format_options *options) {
    AUTO_COMPARISON struct comparison comparison = {0};
    CLEANUP(writer_deinit) struct writer writer = {0};
    if (!comparison_init(&comparison, profile, &options->view, options->total) ||
        !writer_init(&writer, &comparison.view))
        return false;
    for (uint32_t id = 1; id < comparison.view.nodes.count; id++) {
        const struct comparison_sums *self = &comparison.nodes[id].self;
        if (comparison.view.nodes.items[id].self == 0)
            continue;
        add_stack(out, &writer, id, options);
        buffer_printf(out, "%s %s\n",
                      number_short(comparison_mean(&comparison, self, SIDE_BEFORE)).text,
                      number_short(comparison_mean(&comparison, self, SIDE_AFTER)).text);
    }
    return !out->failed;
}
