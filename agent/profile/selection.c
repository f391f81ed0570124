#include "agent/profile/selection.h"

#include <string.h>

#include "agent/profile/plumbing.h"

void selection_init(struct selection *selection, const struct profile *profile,
                    const struct view_options *options) {
    *selection = (struct selection){profile, options};
    selection->frames = calloc(profile->frames.list.count + 1, sizeof *selection->frames);
    selection->out_of_memory = !selection->frames;
}

void selection_deinit(struct selection *selection) {
    string_pool_deinit(&selection->names);
    free(selection->frames);
    buffer_deinit(&selection->text);
    VEC_DEINIT(&selection->roots);
    VEC_DEINIT(&selection->stack);
}

static void apply_patterns(const struct view_options *options, const char *name,
                           struct selection_frame *shown) {
    for (size_t i = 0; i < options->include.count; i++)
        shown->included |= view_pattern_matches(options->include.items[i], name);
    for (size_t i = 0; i < options->exclude.count; i++)
        shown->excluded |= view_pattern_matches(options->exclude.items[i], name);
}

// Takes the name that was built in `text`.
static void finish_name(struct selection *selection, struct selection_frame *shown) {
    apply_patterns(selection->options, buffer_text(&selection->text), shown);
    shown->name = string_pool_add(&selection->names, selection->text.data, selection->text.size);
    selection->text.size = 0;
}

static const struct selection_frame *show_frame(struct selection *selection, uint32_t id) {
    struct selection_frame *shown = &selection->frames[id];
    const struct view_options *options = selection->options;
    const struct profile_frame *frame = profile_frame(selection->profile, id);
    if (shown->name)
        return shown;
    // A pattern may also be written for the plain name, with slashes or with dots.
    for (int dotted = 0; options->include.count + options->exclude.count > 0 && dotted <= 1;
         dotted++) {
        label_add_frame(&selection->text, selection->profile, frame,
                        &(struct label_style){.dotted = dotted});
        apply_patterns(options, buffer_text(&selection->text), shown);
        selection->text.size = 0;
    }
    label_add_frame(&selection->text, selection->profile, frame, &options->style);
    finish_name(selection, shown);
    return shown;
}

// Fills `selection->stack` with the frames to show, root first.
static bool load_stack(struct selection *selection, uint32_t leaf) {
    const struct profile *profile = selection->profile;
    size_t count = 0;
    for (uint32_t id = leaf; id; id = profile_stack(profile, id)->parent)
        count++;
    if (!VEC_RESERVE(&selection->stack, count))
        return false;
    uint32_t *frames = selection->stack.items;
    for (size_t at = count; at > 0; leaf = profile_stack(profile, leaf)->parent)
        frames[--at] = profile_stack(profile, leaf)->frame;
    if (selection->options->java_only)
        count = plumbing_keep_java(profile, frames, count);
    else if (!selection->options->vm_frames)
        count = plumbing_hide(profile, frames, count);
    selection->stack.count = count;
    return true;
}

static bool has_label(struct selection *selection, uint32_t labels, const char *filter) {
    const char *equals = strchr(filter, '=');
    selection->text.size = 0;
    buffer_add(&selection->text, filter, (size_t)(equals - filter));
    uint32_t value = profile_find_label(selection->profile, labels, buffer_text(&selection->text));
    selection->text.size = 0;
    return value && view_pattern_matches(equals + 1, profile_text(selection->profile, value));
}

static bool passes_labels(struct selection *selection, uint32_t labels) {
    const struct view_patterns *filters = &selection->options->labels;
    for (size_t i = 0; i < filters->count; i++) {
        size_t key_size = strcspn(filters->items[i], "=") + 1;
        bool is_met = false;
        for (size_t j = 0; j < filters->count && !is_met; j++)
            is_met = strncmp(filters->items[i], filters->items[j], key_size) == 0 &&
                     has_label(selection, labels, filters->items[j]);
        if (!is_met)
            return false;
    }
    return true;
}

// Takes the name that was built in `text`.
static void add_root(struct selection *selection, struct selection_frame *verdict) {
    finish_name(selection, verdict);
    selection->out_of_memory |= !VEC_PUSH(&selection->roots, verdict->name);
}

static void add_label_roots(struct selection *selection, uint32_t labels, const char *pattern,
                            struct selection_frame *verdict) {
    const struct profile *profile = selection->profile;
    size_t first = selection->roots.count;
    for (; labels; labels = profile_label(profile, labels)->parent) {
        const struct profile_label *label = profile_label(profile, labels);
        if (!view_pattern_matches(pattern, profile_text(profile, label->key)))
            continue;
        buffer_printf(&selection->text, "[%s=%s]", profile_text(profile, label->key),
                      profile_text(profile, label->value));
        add_root(selection, verdict);
    }
    // They came last key first.
    uint32_t *roots = selection->roots.items;
    for (size_t last = selection->roots.count; first + 1 < last; first++) {
        uint32_t name = roots[first];
        roots[first] = roots[--last];
        roots[last] = name;
    }
}

bool selection_take(struct selection *selection, const struct profile_total *total) {
    const struct view_options *options = selection->options;
    if (selection->out_of_memory || total->count <= 0 || !passes_labels(selection, total->labels))
        return false;
    if (!load_stack(selection, total->stack)) {
        selection->out_of_memory = true;
        return false;
    }
    struct selection_frame verdict = {.included = options->include.count == 0};
    selection->roots.count = 0;
    for (size_t i = 0; i < options->label_roots.count; i++)
        add_label_roots(selection, total->labels, options->label_roots.items[i], &verdict);
    const struct profile_thread *thread = profile_thread(selection->profile, total->thread);
    if (options->threads && (thread->tid || thread->os_name || thread->java_name)) {
        label_add_thread(&selection->text, selection->profile, thread);
        add_root(selection, &verdict);
    }
    VEC_EACH (frame, &selection->stack) {
        const struct selection_frame *shown = show_frame(selection, *frame);
        verdict.included |= shown->included;
        verdict.excluded |= shown->excluded;
    }
    return verdict.included && !verdict.excluded;
}
