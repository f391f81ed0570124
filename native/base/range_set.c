// Signal context.
#include "native/base/range_set.h"

#include <string.h>

static size_t first_ending_after(const struct range_set *set, uint64_t address) {
    size_t low = 0;
    for (size_t high = set->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (set->ranges[middle].end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

// Puts `count` ranges in the place of those from `first` to below `end`.
static void replace(struct range_set *set, size_t first, size_t end, const struct range *ranges,
                    size_t count) {
    if (set->count - (end - first) + count > ARRAY_LEN(set->ranges)) {
        set->has_forgotten = true;
        count--;
    }
    if (first + count != end)
        memmove(set->ranges + first + count, set->ranges + end,
                (set->count - end) * sizeof *ranges);
    memcpy(set->ranges + first, ranges, count * sizeof *ranges);
    set->count += count - (end - first);
}

void range_set_add(struct range_set *set, struct range range) {
    if (range.start >= range.end)
        return;
    size_t first = range.start ? first_ending_after(set, range.start - 1) : 0;
    size_t end = first;
    for (; end < set->count && set->ranges[end].start <= range.end; end++)
        range = (struct range){MIN(range.start, set->ranges[end].start),
                               MAX(range.end, set->ranges[end].end)};
    replace(set, first, end, &range, 1);
}

void range_set_remove(struct range_set *set, struct range range) {
    size_t first = first_ending_after(set, range.start);
    size_t end = first;
    while (end < set->count && set->ranges[end].start < range.end)
        end++;
    if (end == first || range.start >= range.end)
        return;
    struct range rests[2];
    size_t count = 0;
    if (set->ranges[first].start < range.start)
        rests[count++] = (struct range){set->ranges[first].start, range.start};
    if (set->ranges[end - 1].end > range.end)
        rests[count++] = (struct range){range.end, set->ranges[end - 1].end};
    replace(set, first, end, rests, count);
}

struct range range_set_first_in(const struct range_set *set, struct range range) {
    size_t at = first_ending_after(set, range.start);
    if (at == set->count || set->ranges[at].start >= range.end || range.start >= range.end)
        return (struct range){0};
    return (struct range){MAX(range.start, set->ranges[at].start),
                          MIN(range.end, set->ranges[at].end)};
}
