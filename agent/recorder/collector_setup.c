#include "agent/recorder/collector.h"

struct collector *collector_create(const struct options *options, const struct module_map *modules,
                                   struct hotspot *vm, struct relay *relay, struct wakeup *wakeup) {
    struct collector *collector = pages_reserve(sizeof *collector);
    if (!collector)
        return NULL;
    collector->walk = (struct walk_setup){
        modules,
        &collector->cache,
        vm,
        (enum walker_choice)options->walker,
        &collector->comparison,
        record_table_init(collector->call_sites, CALL_SITES_SIZE, CALL_SITES_BUCKETS)};
    collector->depth = (size_t)options->depth;
    collector->signo = (int)options->events.signo;
    collector->wakeup = wakeup;
    collector->threads = thread_table_create();
    collector->store_size = store_size(options_table_memory(options));
    void *memory = relay ? NULL : pages_reserve(collector->store_size);
    collector->store = memory ? store_init(memory, options_table_memory(options)) : NULL;
    if ((collector->relay = relay))
        collector->store = shared_store(relay->shared);
    size_t walk_size = trace_capacity(collector->depth) * sizeof(uint64_t) +
                       (collector->depth + 1) * sizeof(struct asgct_frame);
    if (collector->threads && collector->store && scratch_init(&collector->scratch, walk_size))
        return collector;
    collector_destroy(collector);
    return NULL;
}

void collector_destroy(struct collector *collector) {
    if (!collector)
        return;
    scratch_deinit(&collector->scratch);
    if (!collector->relay)
        pages_release(collector->store, collector->store_size);
    thread_table_destroy(collector->threads);
    pages_release(collector, sizeof *collector);
}
