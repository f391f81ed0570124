#include "agent/profile/profile.h"

#include <string.h>

#include "agent/profile/moments.h"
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
// An entry of an idmap has 12 bytes.
#define INTERNED_SIZE(table)                                                                       \
    ((table).list.capacity * sizeof *(table).list.items + (table).ids.capacity * 12)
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
    INTERNED_DEINIT(profile->labels);
    INTERNED_DEINIT(profile->counters);
    VEC_DEINIT(&profile->events);
    VEC_DEINIT(&profile->moments);
    *profile = (struct profile){0};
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
    if (!frame)
        return 0;
    // Most stacks are added right after their parent. They are found there, and need no key.
    if (parent == profile->stacks.list.count)
        return VEC_PUSH(&profile->stacks.list, stack) ? parent + 1 : fail(profile);
    const struct profile_stack *next = profile_stack(profile, parent + 1);
    if (next->parent == parent && next->frame == frame)
        return parent + 1;
    return INTERN(profile->stacks, idmap_pair(parent, frame), stack);
}

uint32_t profile_add_thread(struct profile *profile, struct profile_thread thread) {
    return VEC_PUSH(&profile->threads, thread) ? (uint32_t)profile->threads.count : fail(profile);
}

uint32_t profile_add_event(struct profile *profile, struct profile_event event) {
    uint32_t id = profile_find_event(profile, profile_text(profile, event.name));
    if (id)
        return id;
    return VEC_PUSH(&profile->events, event) ? (uint32_t)profile->events.count : fail(profile);
}

uint32_t profile_find_event(const struct profile *profile, const char *name) {
    for (uint32_t id = 1; id <= profile->events.count; id++)
        if (!name || strcmp(profile_text(profile, profile_event(profile, id)->name), name) == 0)
            return id;
    return 0;
}

static uint32_t push_label(struct profile *profile, uint32_t parent, uint32_t key, uint32_t value) {
    struct profile_label label = {parent, key, value};
    uint64_t hash = hash_add(hash_word(parent), idmap_pair(key, value));
    return value ? INTERN(profile->labels, hash, label) : parent;
}

uint32_t profile_set_label(struct profile *profile, uint32_t labels, uint32_t key, uint32_t value) {
    VEC(struct profile_label) later = {0};
    for (; labels; labels = profile_label(profile, labels)->parent) {
        struct profile_label label = *profile_label(profile, labels);
        int order = strcmp(profile_text(profile, label.key), profile_text(profile, key));
        if (order < 0)
            break;
        if (order > 0 && !VEC_PUSH(&later, label))
            fail(profile);
    }
    labels = push_label(profile, labels, key, value);
    for (size_t i = later.count; i-- > 0;)
        labels = push_label(profile, labels, later.items[i].key, later.items[i].value);
    VEC_DEINIT(&later);
    return labels;
}

uint32_t profile_find_label(const struct profile *profile, uint32_t labels, const char *key) {
    for (; labels; labels = profile_label(profile, labels)->parent)
        if (strcmp(profile_text(profile, profile_label(profile, labels)->key), key) == 0)
            return profile_label(profile, labels)->value;
    return 0;
}

int64_t *profile_counter(struct profile *profile, const char *group, const char *subject,
                         const char *name) {
    struct profile_counter counter = {0};
    counter.group = profile_add_text(profile, group);
    counter.subject = profile_add_text(profile, subject);
    counter.name = profile_add_text(profile, name);
    uint64_t key = hash_add(hash_word(counter.group), idmap_pair(counter.subject, counter.name));
    uint32_t id = INTERN(profile->counters, key, counter);
    return id ? &profile->counters.list.items[id - 1].value : NULL;
}

// It is a counter, so that the formats which keep those keep it too.
bool profile_is_runs_counter(const struct profile *profile, const struct profile_counter *counter) {
    return strcmp(profile_text(profile, counter->group), "mean") == 0;
}

int64_t profile_runs(const struct profile *profile) {
    VEC_EACH (counter, &profile->counters.list)
        if (profile_is_runs_counter(profile, counter))
            return MAX(counter->value, 1);
    return 1;
}

void profile_set_runs(struct profile *profile, int64_t runs) {
    int64_t *counter = runs > 1 ? profile_counter(profile, "mean", "", "runs") : NULL;
    if (counter)
        *counter = runs;
}

static uint64_t total_key(const struct profile_sample *sample) {
    return hash_add(hash_word(idmap_pair(sample->event, sample->labels)),
                    idmap_pair(sample->thread, sample->stack));
}

uint32_t profile_find_total(const struct profile *profile, const struct profile_sample *sample) {
    return idmap_get(&profile->totals.ids, total_key(sample));
}

uint32_t profile_add_sample(struct profile *profile, struct profile_sample sample) {
    return profile_add_sample_near(profile, sample, 0);
}

uint32_t profile_add_sample_near(struct profile *profile, struct profile_sample sample,
                                 uint32_t guess) {
    if (profile->intercept && profile->intercept(profile->intercept_argument, &sample))
        return 0;
    struct profile_total none = {sample.event, sample.thread, sample.labels, sample.stack};
    bool is_right = guess && memcmp(profile_total(profile, guess), &none,
                                    offsetof(struct profile_total, count)) == 0;
    uint32_t id = is_right ? guess
                  : sample.event && sample.thread && sample.stack
                      ? INTERN(profile->totals, total_key(&sample), none)
                      : fail(profile);
    if (!id)
        return 0;
    struct profile_total *total = profile_total(profile, id);
    total->count = add_saturating(total->count, sample.count);
    total->weight = add_saturating(total->weight, sample.weight);
    if (!moments_add(profile, id, &sample) ||
        (profile->keeps_timeline && !VEC_PUSH(&profile->timeline, sample)))
        fail(profile);
    return id;
}

size_t profile_memory(const struct profile *profile) {
    return profile->strings.bytes.capacity + profile->strings.ids.capacity * 18 +
           INTERNED_SIZE(profile->functions) + INTERNED_SIZE(profile->frames) +
           INTERNED_SIZE(profile->stacks) + INTERNED_SIZE(profile->labels) +
           INTERNED_SIZE(profile->totals) +
           profile->threads.capacity * sizeof(struct profile_thread) +
           profile->moments.capacity * sizeof(struct profile_moment);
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
