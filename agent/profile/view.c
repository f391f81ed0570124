#include "agent/profile/view.h"

#include <string.h>

#include "agent/profile/plumbing.h"

struct shown_frame {
    uint32_t label; // 0 until it is first needed
    bool included;
    bool excluded;
};

struct builder {
    struct view *view;
    const struct profile *profile;
    const struct view_options *options;
    struct shown_frame *frames; // by id
    struct idmap children;
    VEC(uint32_t) stack;
    struct buffer text;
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

static void apply_patterns(const struct view_options *options, const char *name,
                           struct shown_frame *shown) {
    for (size_t i = 0; i < options->include.count; i++)
        shown->included |= view_pattern_matches(options->include.items[i], name);
    for (size_t i = 0; i < options->exclude.count; i++)
        shown->excluded |= view_pattern_matches(options->exclude.items[i], name);
}

// Takes the label that was built in `text`.
static void finish_label(struct builder *builder, struct shown_frame *shown) {
    apply_patterns(builder->options, buffer_text(&builder->text), shown);
    shown->label = string_pool_add(&builder->view->labels, builder->text.data, builder->text.size);
    builder->text.size = 0;
}

static const struct shown_frame *show_frame(struct builder *builder, uint32_t id) {
    struct shown_frame *shown = &builder->frames[id];
    const struct view_options *options = builder->options;
    const struct profile_frame *frame = profile_frame(builder->profile, id);
    if (shown->label)
        return shown;
    // A pattern may also be written for the plain name, with slashes or with dots.
    for (int dotted = 0; options->include.count + options->exclude.count > 0 && dotted <= 1;
         dotted++) {
        label_add_frame(&builder->text, builder->profile, frame,
                        &(struct label_style){.dotted = dotted});
        apply_patterns(options, buffer_text(&builder->text), shown);
        builder->text.size = 0;
    }
    label_add_frame(&builder->text, builder->profile, frame, &options->style);
    finish_label(builder, shown);
    return shown;
}

// Moves `node` down to its child with this label, and counts the samples there.
static bool descend(struct builder *builder, uint32_t *node, uint32_t label, enum frame_kind kind,
                    const struct profile_total *total) {
    uint64_t count = (uint64_t)total->count;
    struct view *view = builder->view;
    uint64_t key = idmap_pair(*node, label);
    uint32_t id = idmap_get(&builder->children, key);
    if (!id) {
        id = (uint32_t)view->nodes.count;
        if (!VEC_PUSH(&view->nodes,
                      (struct view_node){.parent = *node, .label = label, .kind = kind}) ||
            !idmap_put(&builder->children, key, id))
            return false;
    }
    struct view_node *child = &view->nodes.items[id];
    child->total += count;
    child->total_weight += (uint64_t)total->weight;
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

// Fills `builder->stack` with the frames to show, root first.
static bool load_stack(struct builder *builder, uint32_t leaf) {
    const struct profile *profile = builder->profile;
    size_t count = 0;
    for (uint32_t id = leaf; id; id = profile_stack(profile, id)->parent)
        count++;
    if (!VEC_RESERVE(&builder->stack, count))
        return false;
    uint32_t *frames = builder->stack.items;
    for (size_t at = count; at > 0; leaf = profile_stack(profile, leaf)->parent)
        frames[--at] = profile_stack(profile, leaf)->frame;
    if (builder->options->java_only)
        count = plumbing_keep_java(profile, frames, count);
    else if (!builder->options->vm_frames)
        count = plumbing_hide(profile, frames, count);
    builder->stack.count = count;
    return true;
}

static bool add_total(struct builder *builder, const struct profile_total *total) {
    const struct view_options *options = builder->options;
    if (total->event != builder->view->event || total->count <= 0)
        return true;
    if (!load_stack(builder, total->stack))
        return false;
    struct shown_frame thread = {0};
    if (options->threads) {
        label_add_thread(&builder->text, builder->profile,
                         profile_thread(builder->profile, total->thread));
        finish_label(builder, &thread);
    }
    bool included = options->include.count == 0 || thread.included;
    bool excluded = thread.excluded;
    VEC_EACH (frame, &builder->stack) {
        const struct shown_frame *shown = show_frame(builder, *frame);
        included |= shown->included;
        excluded |= shown->excluded;
    }
    if (!included || excluded)
        return true;

    uint32_t node = 0;
    if (options->threads && !descend(builder, &node, thread.label, FRAME_THREAD, total))
        return false;
    for (size_t i = 0, count = builder->stack.count; i < count; i++) {
        uint32_t frame = builder->stack.items[options->reverse ? count - 1 - i : i];
        if (!descend(builder, &node, builder->frames[frame].label,
                     profile_frame(builder->profile, frame)->kind, total))
            return false;
    }
    builder->view->nodes.items[node].self += total->count;
    builder->view->nodes.items[node].self_weight += total->weight;
    builder->view->nodes.items[0].total += total->count;
    builder->view->nodes.items[0].total_weight += total->weight;
    return true;
}

bool view_init(struct view *view, const struct profile *profile,
               const struct view_options *options) {
    *view = (struct view){.event = profile_find_event(profile, options->event)};
    struct builder builder = {.view = view, .profile = profile, .options = options};
    builder.frames = calloc(profile->frames.list.count + 1, sizeof *builder.frames);
    bool complete =
        builder.frames && VEC_PUSH(&view->nodes, (struct view_node){.kind = FRAME_THREAD});
    VEC_EACH (total, &profile->totals.list)
        complete = complete && add_total(&builder, total);
    complete = complete && !builder.text.failed && !view->labels.bytes.failed;
    free(builder.frames);
    idmap_deinit(&builder.children);
    VEC_DEINIT(&builder.stack);
    buffer_deinit(&builder.text);
    return complete;
}

void view_deinit(struct view *view) {
    string_pool_deinit(&view->labels);
    VEC_DEINIT(&view->nodes);
}
