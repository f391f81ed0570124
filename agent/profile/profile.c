#include "agent/profile/profile.h"

#include <string.h>

#include "native/base/hash.h"

static uint32_t fail(struct profile *profile) {
    profile->out_of_memory = true;
    return 0;
}

// The id of the item with `key` in an INTERNED table, after adding `item` if there was none.
#define INTERN(table, key, item)                                                                   \
    ({                                                                                             \
        uint64_t key_ = (key);                                                                     \
        uint32_t id_ = idmap_get(&(table).ids, key_);                                              \
        if (!id_ && VEC_PUSH(&(table).list, item) &&                                               \
            idmap_put(&(table).ids, key_, (uint32_t)(table).list.count))                           \
            id_ = (uint32_t)(table).list.count;                                                    \
        id_ ? id_ : fail(profile);                                                                 \
    })
#define INTERN_BY_CONTENT(table, item) INTERN(table, hash_bytes(0, &(item), sizeof(item)), item)
#define INTERNED_DEINIT(table) (VEC_DEINIT(&(table).list), idmap_deinit(&(table).ids))

void profile_deinit(struct profile *profile) {
    string_pool_deinit(&profile->strings);
    INTERNED_DEINIT(profile->modules);
    INTERNED_DEINIT(profile->functions);
    INTERNED_DEINIT(profile->frames);
    INTERNED_DEINIT(profile->stacks);
    INTERNED_DEINIT(profile->totals);
    VEC_DEINIT(&profile->threads);
    VEC_DEINIT(&profile->timeline);
    VEC_DEINIT(&profile->notes);
}

uint32_t profile_add_text(struct profile *profile, const char *text) {
    return string_pool_add(&profile->strings, text, strlen(text));
}

uint32_t profile_add_module(struct profile *profile, struct profile_module module) {
    return INTERN_BY_CONTENT(profile->modules, module);
}

uint32_t profile_add_function(struct profile *profile, struct profile_function function) {
    return INTERN_BY_CONTENT(profile->functions, function);
}

uint32_t profile_add_frame(struct profile *profile, struct profile_frame frame) {
    return frame.function ? INTERN_BY_CONTENT(profile->frames, frame) : 0;
}

uint32_t profile_add_stack(struct profile *profile, uint32_t parent, uint32_t frame) {
    struct profile_stack stack = {parent, frame};
    return frame ? INTERN(profile->stacks, idmap_pair(parent, frame), stack) : 0;
}

uint32_t profile_add_thread(struct profile *profile, struct profile_thread thread) {
    return VEC_PUSH(&profile->threads, thread) ? (uint32_t)profile->threads.count : fail(profile);
}

void profile_add_sample(struct profile *profile, struct profile_sample sample) {
    struct profile_sample none = {sample.time_ns, sample.thread, sample.stack, 0};
    uint32_t total = sample.thread && sample.stack
                         ? INTERN(profile->totals, idmap_pair(sample.thread, sample.stack), none)
                         : fail(profile);
    if (!total)
        return;
    profile->totals.list.items[total - 1].count += sample.count;
    if (profile->keeps_timeline && !VEC_PUSH(&profile->timeline, sample))
        fail(profile);
}

bool profile_add_note(struct profile *profile, const char *text) {
    uint32_t id = profile_add_text(profile, text);
    VEC_EACH (note, &profile->notes)
        if (*note == id)
            return false;
    if (!VEC_PUSH(&profile->notes, id))
        fail(profile);
    return true;
}
