#include "agent/recorder/thread_filter.h"

#include "native/base/idmap.h"

// The API names threads without knowing of any recording.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct idmap included;

void thread_filter_set(pid_t tid, bool is_included) {
    SCOPED_LOCK(&lock);
    if (is_included)
        idmap_put(&included, (uint64_t)tid, 1);
    else
        idmap_remove(&included, (uint64_t)tid);
}

void thread_filter_reset(void) {
    SCOPED_LOCK(&lock);
    idmap_deinit(&included);
}

static bool matches(const char *pattern, const struct thread_names *names) {
    char *rest;
    long first = strtol(pattern, &rest, 10);
    long last = rest > pattern && *rest == '-' ? strtol(rest + 1, &rest, 10) : first;
    if (!*rest)
        return names->tid >= first && names->tid <= last;
    return view_pattern_matches(pattern, names->os_name) ||
           view_pattern_matches(pattern, names->runtime_name);
}

bool thread_filter_passes(const struct view_patterns *patterns, const struct thread_names *names) {
    for (size_t i = 0; i < patterns->count; i++)
        if (matches(patterns->items[i], names))
            return true;
    SCOPED_LOCK(&lock);
    return patterns->count == 0 || idmap_get(&included, (uint64_t)names->tid);
}
