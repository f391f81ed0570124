#include "agent/formats/text.h"

#include <inttypes.h>
#include <string.h>

#include "agent/formats/number.h"

enum {
    BUCKETS = 64,
    BAR_WIDTH = 40
};

struct latencies {
    int64_t calls;
    int64_t total_ns;
    int64_t buckets[BUCKETS]; // under 2 ** index nanoseconds
};

// Groups and subjects stay in the order in which their texts came.
static int compare_counters(const void *left, const void *right) {
    const struct profile_counter *a = *(const struct profile_counter *const *)left;
    const struct profile_counter *b = *(const struct profile_counter *const *)right;
    uint64_t a_key = idmap_pair(a->group, a->subject);
    uint64_t b_key = idmap_pair(b->group, b->subject);
    return a_key != b_key ? (a_key < b_key ? -1 : 1) : (a > b) - (a < b);
}

// Returns false for a counter that is no part of the histogram.
static bool take_latency(struct latencies *latencies, const char *name, int64_t value) {
    char *end = NULL;
    uint64_t limit = strncmp(name, "under_", 6) == 0 ? strtoull(name + 6, &end, 10) : 0;
    if (strcmp(name, "calls") == 0)
        latencies->calls = value;
    else if (strcmp(name, "total_ns") == 0)
        latencies->total_ns = value;
    else if (limit && !(limit & (limit - 1)) && strcmp(end, "_ns") == 0)
        latencies->buckets[__builtin_ctzll(limit)] = MAX(value, 0);
    else
        return false;
    return true;
}

static void add_histogram(struct buffer *out, const struct latencies *latencies) {
    buffer_printf(out, "  %" PRId64 " call%s, %s in all, %s on average\n", latencies->calls,
                  latencies->calls == 1 ? "" : "s",
                  number_amount((double)latencies->total_ns, UNIT_NANOSECONDS).text,
                  number_amount((double)latencies->total_ns / (double)MAX(latencies->calls, 1),
                                UNIT_NANOSECONDS)
                      .text);
    int first = BUCKETS;
    int last = -1;
    double most = 0;
    double all = 0;
    for (int i = 0; i < BUCKETS; i++) {
        if (latencies->buckets[i] == 0)
            continue;
        first = MIN(first, i);
        last = i;
        most = MAX(most, (double)latencies->buckets[i]);
        all += (double)latencies->buckets[i];
    }
    if (last >= 0)
        buffer_add_text(out, "       under       calls   so far\n");
    double so_far = 0;
    for (int i = first; i <= last; i++) {
        double calls = (double)latencies->buckets[i];
        buffer_printf(out, "%12s  %10" PRId64 "  %6s%%%s",
                      number_amount((double)(UINT64_C(1) << i), UNIT_NANOSECONDS).text,
                      latencies->buckets[i], number_percent(so_far += calls, all, 2).text,
                      calls > 0 ? "  " : "");
        for (int mark = 0; mark < calls * BAR_WIDTH / most; mark++)
            buffer_add_byte(out, '#');
        buffer_add_byte(out, '\n');
    }
}

// `counters` share their group and subject.
static void add_subject(struct buffer *out, const struct profile *profile,
                        const struct profile_counter **counters, size_t count) {
    const char *group = profile_text(profile, counters[0]->group);
    bool is_trace = strcmp(group, "trace") == 0;
    struct latencies latencies = {0};
    buffer_add_text(out, "\n--- ");
    format_add_on_one_line(out, is_trace ? "Latency" : group, false);
    buffer_add_text(out, !counters[0]->subject ? "" : is_trace ? " of " : ": ");
    format_add_line(out, profile_text(profile, counters[0]->subject));
    for (size_t i = 0; i < count; i++) {
        const char *name = profile_text(profile, counters[i]->name);
        if (is_trace && take_latency(&latencies, name, counters[i]->value))
            continue;
        buffer_printf(out, "%12" PRId64 "  ", counters[i]->value);
        format_add_line(out, name);
    }
    if (is_trace)
        add_histogram(out, &latencies);
}

bool text_add_counters(struct buffer *out, const struct profile *profile) {
    AUTO_FREE const struct profile_counter **sorted =
        calloc(profile->counters.list.count + 1, sizeof(void *));
    if (!sorted)
        return false;
    size_t count = 0;
    VEC_EACH (counter, &profile->counters.list)
        if (!profile_is_runs_counter(profile, counter))
            sorted[count++] = counter;
    qsort(sorted, count, sizeof(void *), compare_counters);
    for (size_t start = 0, end = 0; start < count; start = end) {
        while (end < count && sorted[end]->group == sorted[start]->group &&
               sorted[end]->subject == sorted[start]->subject)
            end++;
        add_subject(out, profile, sorted + start, end - start);
    }
    return true;
}
