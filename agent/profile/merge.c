#include "agent/profile/merge.h"

#include <ctype.h>
#include <string.h>

#include "agent/profile/import.h"
#include "agent/profile/moments.h"
#include "agent/profile/selection.h"

struct merger {
    struct import import;
    const struct merge_options *options;
    int64_t offset_ns;
    uint32_t *events; // these four by the id in `from`, and 0 for what is left out
    uint32_t *threads;
    uint32_t *labels;
    struct profile_total *totals;
};

static int64_t scaled(const struct merge_options *options, int64_t amount) {
    __int128 divisor = MAX(options->divisor, 1);
    __int128 product = (__int128)amount * MAX(options->multiplier, 1);
    __int128 result = (product + (amount < 0 ? -divisor : divisor) / 2) / divisor;
    return result > INT64_MAX ? INT64_MAX : result < INT64_MIN ? INT64_MIN : (int64_t)result;
}

static void merge_header(struct merger *merger) {
    struct profile *to = merger->import.to;
    const struct profile *from = merger->import.from;
    const struct merge_options *options = merger->options;
    bool is_first = to->events.count == 0 && !to->start_epoch_ns;
    uint32_t command = import_text(&merger->import, from->command);
    if (is_first) {
        to->jvm_name = import_text(&merger->import, from->jvm_name);
        to->jvm_version = import_text(&merger->import, from->jvm_version);
    }
    to->pid = is_first || to->pid == from->pid ? from->pid : 0;
    to->command = is_first || to->command == command ? command : 0;
    to->has_thread_frames |= from->has_thread_frames;

    int64_t start_ns =
        from->start_epoch_ns ? add_saturating(from->start_epoch_ns, options->from_ns) : 0;
    if (!to->start_epoch_ns)
        to->start_epoch_ns = start_ns;
    if (options->follows_clock && start_ns > 0 && to->start_epoch_ns > 0) {
        if (start_ns < to->start_epoch_ns)
            moments_delay(to, to->start_epoch_ns - start_ns);
        merger->offset_ns = MAX(add_saturating(start_ns, -to->start_epoch_ns), 0);
    }
    merger->offset_ns -= options->from_ns;
    int64_t end_ns = options->to_ns ? MIN(options->to_ns, from->duration_ns) : from->duration_ns;
    to->duration_ns = MAX(to->duration_ns, add_saturating(end_ns, merger->offset_ns));
    VEC_EACH (note, &from->notes)
        profile_add_note(to, profile_text(from, *note));
}

static void merge_counters(struct merger *merger) {
    const struct profile *from = merger->import.from;
    VEC_EACH (counter, &from->counters.list) {
        if (profile_is_runs_counter(from, counter))
            continue;
        int64_t *sum = profile_counter(merger->import.to, profile_text(from, counter->group),
                                       profile_text(from, counter->subject),
                                       profile_text(from, counter->name));
        if (sum)
            *sum = add_saturating(*sum, scaled(merger->options, counter->value));
    }
}

static uint32_t merge_event(struct merger *merger, uint32_t id) {
    const struct merge_options *options = merger->options;
    struct profile *to = merger->import.to;
    const char *only = options->filter ? options->filter->event : NULL;
    if (only && id != profile_find_event(merger->import.from, only))
        return 0;
    if (options->counted_event) {
        struct profile_event event = {profile_add_text(to, PROFILE_UNKNOWN_EVENT), UNIT_EVENTS};
        bool is_taken = id == options->counted_event ||
                        id == profile_find_event(merger->import.from, PROFILE_UNKNOWN_EVENT);
        return is_taken ? profile_add_event(to, event) : 0;
    }
    size_t before = to->events.count;
    uint32_t copy = import_event(&merger->import, id);
    if (copy > before && profile_event(to, copy)->unit != UNIT_EVENTS)
        profile_event(to, copy)->interval = scaled(options, profile_event(to, copy)->interval);
    return copy;
}

static uint32_t pool_of(struct profile *to, const char *name) {
    // Spark renames a thread for each task.
    const char *task = strstr(name, " for task ");
    AUTO_BUFFER struct buffer pattern = {0};
    while (*name && name != task) {
        // Those of G1 and C2 are no serial numbers.
        bool is_in_word = pattern.size > 0 && isupper((unsigned char)name[-1]);
        size_t digits = is_in_word ? 0 : strspn(name, "0123456789");
        buffer_add_byte(&pattern, digits ? '*' : *name);
        name += MAX(digits, 1U);
    }
    uint32_t text = profile_add_text(to, buffer_text(&pattern));
    for (uint32_t id = 1; id <= to->threads.count; id++)
        if (profile_thread(to, id)->os_name == text && profile_thread(to, id)->tid == 0)
            return id;
    return profile_add_thread(to, (struct profile_thread){.os_name = text});
}

static uint32_t merge_thread(struct merger *merger, uint32_t id) {
    if (!merger->threads[id] && merger->options->pools_threads) {
        const struct profile *from = merger->import.from;
        const struct profile_thread *thread = profile_thread(from, id);
        // A native thread that attaches without a name is `Thread-7` to Java.
        const char *name = profile_text(from, thread->java_name);
        bool is_unnamed = !*name || (thread->os_name && strncmp(name, "Thread-", 7) == 0);
        merger->threads[id] =
            pool_of(merger->import.to, is_unnamed ? profile_text(from, thread->os_name) : name);
    }
    if (!merger->threads[id]) {
        struct profile_thread thread = *profile_thread(merger->import.from, id);
        thread.os_name = import_text(&merger->import, thread.os_name);
        thread.java_name = import_text(&merger->import, thread.java_name);
        merger->threads[id] = profile_add_thread(merger->import.to, thread);
    }
    return merger->threads[id];
}

static uint32_t with_label(struct profile *to, uint32_t labels, const char *key,
                           const char *value) {
    if (!key || !value)
        return labels;
    uint32_t key_id = profile_add_text(to, key);
    return profile_set_label(to, labels, key_id, profile_add_text(to, value));
}

// What is left out or replaced takes no room in `to`.
static bool is_dropped(const struct merge_options *options, const char *key) {
    for (size_t i = 0; i < ARRAY_LEN(options->dropped_labels); i++)
        if (options->dropped_labels[i] && strcmp(options->dropped_labels[i], key) == 0)
            return true;
    for (size_t i = 0; i < ARRAY_LEN(options->labels); i++)
        if (options->labels[i][0] && options->labels[i][1] &&
            strcmp(options->labels[i][0], key) == 0)
            return true;
    return false;
}

static uint32_t merge_labels(struct merger *merger, uint32_t id) {
    const struct merge_options *options = merger->options;
    struct profile *to = merger->import.to;
    const struct profile *from = merger->import.from;
    if (merger->labels[id])
        return merger->labels[id];
    uint32_t labels = with_label(to, 0, "process", options->process);
    for (uint32_t at = id; at; at = profile_label(from, at)->parent) {
        const char *key = profile_text(from, profile_label(from, at)->key);
        if (!is_dropped(options, key))
            labels =
                with_label(to, labels, key, profile_text(from, profile_label(from, at)->value));
    }
    for (size_t i = 0; i < ARRAY_LEN(options->labels); i++)
        labels = with_label(to, labels, options->labels[i][0], options->labels[i][1]);
    return merger->labels[id] = labels;
}

static void choose_totals(struct merger *merger) {
    const struct profile *from = merger->import.from;
    AUTO_SELECTION struct selection selection = {0};
    if (merger->options->filter)
        selection_init(&selection, from, merger->options->filter);
    for (uint32_t id = 1; id <= from->totals.list.count; id++) {
        const struct profile_total *total = profile_total(from, id);
        if (!merger->events[total->event] || total->count <= 0 ||
            (merger->options->filter && !selection_take(&selection, total)))
            continue;
        struct profile_total *copy = &merger->totals[id];
        copy->event = merger->events[total->event];
        copy->thread = merge_thread(merger, total->thread);
        copy->labels = merge_labels(merger, total->labels);
        copy->stack = import_stack(&merger->import, merger->options->stacks
                                                        ? merger->options->stacks[total->stack]
                                                        : total->stack);
    }
    merger->import.to->out_of_memory |= selection_is_damaged(&selection);
}

static void merge_sample(struct merger *merger, uint32_t total, struct profile_sample sample) {
    const struct merge_options *options = merger->options;
    const struct profile_total *copy = &merger->totals[total];
    if (!copy->event || (options->from_ns && sample.time_ns < options->from_ns) ||
        (options->to_ns && sample.time_ns >= options->to_ns))
        return;
    const struct profile_event *event = profile_event(merger->import.from, sample.event);
    int64_t periodic;
    if (options->counted_event) {
        sample.weight = sample.count;
    } else if (event->unit != UNIT_EVENTS && (options->multiplier > 1 || options->divisor > 1)) {
        // A weight that is so many intervals stays so, which JFR's standard events need.
        if (__builtin_mul_overflow(sample.count, event->interval, &periodic) ||
            periodic != sample.weight ||
            __builtin_mul_overflow(sample.count, scaled(options, event->interval), &periodic))
            periodic = scaled(options, sample.weight);
        sample.weight = periodic;
    }
    sample.time_ns = add_saturating(sample.time_ns, merger->offset_ns);
    sample.event = copy->event;
    sample.thread = copy->thread;
    sample.labels = copy->labels;
    sample.stack = copy->stack;
    profile_add_sample(merger->import.to, sample);
}

static void merge_samples(struct merger *merger) {
    const struct profile *from = merger->import.from;
    if (from->keeps_timeline && !from->timeline_is_cut) {
        VEC_EACH (sample, &from->timeline)
            merge_sample(merger, profile_find_total(from, sample), *sample);
        return;
    }
    moments_coarsen(merger->import.to, from->slot_ns);
    VEC_EACH (moment, &from->moments)
        merge_sample(merger, moment->total,
                     (struct profile_sample){moment->slot * from->slot_ns,
                                             profile_total(from, moment->total)->event,
                                             .count = moment->count, .weight = moment->weight});
}

void merge_add(struct profile *to, const struct profile *from,
               const struct merge_options *options) {
    AUTO_FREE uint32_t *events = calloc(from->events.count + 1, sizeof *events);
    AUTO_FREE uint32_t *threads = calloc(from->threads.count + 1, sizeof *threads);
    AUTO_FREE struct profile_total *totals = calloc(from->totals.list.count + 1, sizeof *totals);
    AUTO_FREE uint32_t *labels = calloc(from->labels.list.count + 1, sizeof *labels);
    if (!events || !threads || !labels || !totals || profile_is_damaged(from)) {
        to->out_of_memory = true;
        return;
    }
    struct merger merger = {{to, from, options->drops_places, options->normalizes},
                            options,
                            0,
                            events,
                            threads,
                            labels,
                            totals};
    merge_header(&merger);
    merge_counters(&merger);
    for (uint32_t id = 1; id <= from->events.count; id++)
        events[id] = merge_event(&merger, id);
    choose_totals(&merger);
    merge_samples(&merger);
    import_deinit(&merger.import);
}

void merge_rewrite(struct profile *profile, const struct merge_options *options) {
    struct profile copy = {.keeps_timeline = profile->keeps_timeline};
    merge_add(&copy, profile, options);
    profile_set_runs(&copy, profile_runs(profile));
    profile_deinit(profile);
    *profile = copy;
}
