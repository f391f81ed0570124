// A few lines for a terminal: the samples, where they were taken, and the hottest functions.
#include "agent/formats/format.h"

#include <inttypes.h>

#include "agent/formats/number.h"
#include "agent/profile/quality.h"

enum {
    SHOWN_FUNCTIONS = 5
};

enum place {
    PLACE_JAVA,
    PLACE_NATIVE,
    PLACE_JVM,
    PLACE_KERNEL,
    PLACE_UNKNOWN,
    PLACE_COUNT
};

static enum place place_of(const struct view *view, const struct view_node *node) {
    if (node->kind == FRAME_DETAIL)
        node = &view->nodes.items[node->parent];
    while (node->kind == FRAME_NATIVE_INLINED)
        node = &view->nodes.items[node->parent];
    if (frame_kind_is_java(node->kind))
        return PLACE_JAVA;
    if (node->kind == FRAME_JVM || node->kind == FRAME_STUB)
        return PLACE_JVM;
    return node->kind == FRAME_NATIVE   ? PLACE_NATIVE
           : node->kind == FRAME_KERNEL ? PLACE_KERNEL
                                        : PLACE_UNKNOWN;
}

static struct number percent(const struct view *view, uint64_t weight) {
    return number_percent((double)weight, (double)view->nodes.items[0].total_weight, 1);
}

static void add_split(struct buffer *out, const struct view *view) {
    static const char *const names[PLACE_COUNT] = {"Java", "native", "JVM", "kernel", "unknown"};
    uint64_t weights[PLACE_COUNT] = {0};
    VEC_EACH (node, &view->nodes)
        weights[place_of(view, node)] += node->self_weight;
    for (size_t place = 0; place < PLACE_COUNT; place++)
        if (place != PLACE_UNKNOWN || weights[place] > 0)
            buffer_printf(out, "%s%s %s%%", place ? ", " : "  ", names[place],
                          percent(view, weights[place]).text);
    buffer_add_byte(out, '\n');
}

static bool add_hottest(struct buffer *out, const struct view *view) {
    uint32_t count = string_pool_end(&view->labels);
    AUTO_FREE uint64_t *weights = calloc(count, sizeof *weights);
    if (!weights)
        return false;
    VEC_EACH (node, &view->nodes)
        weights[node->label] += node->self_weight;
    for (int shown = 0; shown < SHOWN_FUNCTIONS; shown++) {
        uint32_t best = 0;
        for (uint32_t label = 1; label < count; label++)
            best = weights[label] > weights[best] ? label : best;
        if (weights[best] == 0)
            break;
        buffer_printf(out, "  %5s%%  ", percent(view, weights[best]).text);
        format_add_on_one_line(out, string_pool_get(&view->labels, best), false);
        buffer_add_byte(out, '\n');
        weights[best] = 0;
    }
    return true;
}

static bool add_event(struct buffer *out, const struct profile *profile, const char *name,
                      struct view_options options) {
    options.event = name;
    options.style.dotted = true;
    options.reverse = false;
    AUTO_VIEW struct view view = {0};
    AUTO_QUALITY struct quality quality = {0};
    if (!view_init(&view, profile, &options) || !quality_init(&quality, profile, view.event))
        return false;
    buffer_printf(out, "%" PRIu64 " samples of ", quality.total);
    format_add_on_one_line(out, name, false);
    buffer_printf(out, " in %s s", number_fixed((double)profile->duration_ns / 1e9, 1).text);
    if (quality.total == 0) {
        buffer_add_byte(out, '\n');
        return true;
    }
    buffer_printf(out, ", %s%% with whole stacks\n",
                  number_fixed(quality_percent(&quality, quality.whole), 1).text);
    add_split(out, &view);
    return add_hottest(out, &view);
}

bool summary_render(struct buffer *out, const struct profile *profile,
                    const struct format_options *options) {
    VEC_EACH (event, &profile->events)
        if (!add_event(out, profile, profile_text(profile, event->name), options->view))
            return false;
    VEC_EACH (note, &profile->notes) {
        buffer_add_text(out, "Note: ");
        format_add_on_one_line(out, profile_text(profile, *note), false);
        buffer_add_byte(out, '\n');
    }
    return !out->failed;
}
