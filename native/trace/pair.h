// `ENTER..LEAVE`: the time from the entry of one function to that of another, on one thread and
// with one first argument. It needs uprobes.
#pragma once

#include "native/trace/sites.h"

// Adds, under the number `id`, the entries in `image` of the pair's two ends. Call under the guard.
void pair_find_sites(site_list *sites, const struct image *image,
                     const struct debug_folders *folders, const struct trace_pattern *pair,
                     uint32_t id);

// Appends a note if the `roles` of the sites that were probed lack an end.
void pair_explain(struct buffer *note, const struct trace_pattern *pair, uint32_t roles);
