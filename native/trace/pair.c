#include "native/trace/pair.h"

void pair_find_sites(site_list *sites, const struct image *image,
                     const struct debug_folders *folders, const struct trace_pattern *pair,
                     uint32_t id) {
    found_functions found = {0};
    functions_search(&found, image, folders, pair->ends, 2);
    VEC_EACH (function, &found)
        if (!function->is_indirect &&
            !VEC_PUSH(sites, (struct site){function->address, id,
                                           function->pattern == 0 ? SITE_OPEN : SITE_CLOSE}))
            break;
    functions_deinit(&found);
}

void pair_explain(struct buffer *note, const struct trace_pattern *pair, uint32_t roles) {
    if (!(roles & SITE_OPEN) || !(roles & SITE_CLOSE))
        buffer_printf(note, "trace=%s timed nothing: no function that can be probed fits '%s'%s",
                      pair->text, pair->ends[roles & SITE_OPEN ? 1 : 0].text,
                      roles & SITE_OPEN ? " and not the first name" : "");
}
