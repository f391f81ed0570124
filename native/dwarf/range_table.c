#include "native/dwarf/range_table.h"

void range_table_deinit(struct range_table *table) {
    VEC_DEINIT(&table->ranges);
    VEC_DEINIT(&table->reach);
}

static int compare_starts(const void *left, const void *right) {
    uint64_t a = ((const struct range *)left)->start;
    uint64_t b = ((const struct range *)right)->start;
    return (a > b) - (a < b);
}

bool range_table_sort(struct range_table *table) {
    if (table->ranges.count > 0)
        qsort(table->ranges.items, table->ranges.count, sizeof(struct range), compare_starts);
    uint64_t reach = 0;
    VEC_EACH (range, &table->ranges) {
        reach = MAX(reach, range->end);
        if (!VEC_PUSH(&table->reach, reach))
            return false;
    }
    return true;
}

const struct range *range_table_find(const struct range_table *table, uint64_t address) {
    size_t low = 0;
    for (size_t high = table->reach.count; low < high;) {
        size_t middle = (low + high) / 2;
        if (table->ranges.items[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    const struct range *found = NULL;
    while (low > 0 && table->reach.items[--low] > address) {
        const struct range *range = &table->ranges.items[low];
        if (address < range->end && (!found || range->value < found->value))
            found = range;
    }
    return found;
}
