// Applies a view's filters to a profile, one total at a time, and names the frames that are left.
#pragma once

#include "agent/profile/view.h"

struct selection_frame {
    uint32_t name; // 0 until it is first needed
    bool included;
    bool excluded;
};

struct selection {
    const struct profile *profile;
    const struct view_options *options;
    struct string_pool names;
    struct selection_frame *frames; // by id
    struct buffer text;
    bool out_of_memory;

    // Of the total that was last taken:
    VEC(uint32_t) roots; // the names of its labels and its thread, as far as they are shown
    VEC(uint32_t) stack; // its frames, root first
};

#define AUTO_SELECTION CLEANUP(selection_deinit)

void selection_init(struct selection *selection, const struct profile *profile,
                    const struct view_options *options);
void selection_deinit(struct selection *selection);

// Whether the total is shown, whatever its event.
bool selection_take(struct selection *selection, const struct profile_total *total);

static inline bool selection_is_damaged(const struct selection *selection) {
    return selection->out_of_memory || selection->text.failed || selection->names.bytes.failed;
}

static inline bool selection_has_filters(const struct view_options *options) {
    return options->include.count + options->exclude.count + options->labels.count > 0;
}
