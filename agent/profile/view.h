// A profile as the user asked to see it: filtered, labelled, and merged into one call tree.
#pragma once

#include "agent/profile/label.h"

enum {
    VIEW_PATTERN_LIMIT = 64
};

// A pattern is a frame's name, with `*` at either end for any text.
struct view_patterns {
    const char *items[VIEW_PATTERN_LIMIT];
    size_t count;
};

bool view_pattern_matches(const char *pattern, const char *name);

struct view_options {
    struct label_style style;
    const char *event; // NULL for the first
    bool threads;
    bool vm_frames;
    bool java_only;
    bool reverse;
    struct view_patterns include;
    struct view_patterns exclude;
    struct view_patterns labels;      // `KEY=VALUE`; a sample must match one of each key
    struct view_patterns label_roots; // the keys of the labels to show as root frames
};

struct view_node {
    uint32_t parent;
    uint32_t label;
    uint64_t self; // samples
    uint64_t total;
    uint64_t self_weight;
    uint64_t total_weight;
    enum frame_kind kind; // where tiers are merged, that of the majority
    uint64_t kind_lead;
};

struct view {
    uint32_t event; // 0 if the profile lacks the one that was asked for
    struct string_pool labels;
    VEC(struct view_node) nodes; // node 0 is the root, and a parent comes before its children
    VEC(uint32_t) leaves; // the node that each total ends in, by its index; 0 if it is not shown
};

#define AUTO_VIEW CLEANUP(view_deinit)

// Returns false when memory runs out.
bool view_init(struct view *view, const struct profile *profile,
               const struct view_options *options);
void view_deinit(struct view *view);

static inline const char *view_label(const struct view *view, const struct view_node *node) {
    return string_pool_get(&view->labels, node->label);
}

// The tree from the top down, by node. Siblings are in the order of their names, and 0 is none.
struct view_links {
    uint32_t first_child;
    uint32_t next_sibling;
};

// The caller frees it. Returns NULL when memory runs out.
struct view_links *view_link(const struct view *view);
