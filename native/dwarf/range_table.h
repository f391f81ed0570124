// Address ranges that may overlap, each with a number. A zeroed table is empty.
#pragma once

#include "native/base/vec.h"

struct range {
    uint64_t start;
    uint64_t end;
    uint32_t value;
};

struct range_table {
    VEC(struct range) ranges;
    VEC(uint64_t) reach; // the highest end among the ranges up to each
};

void range_table_deinit(struct range_table *table);

// Call it after the last push to `ranges`. Returns false when memory runs out.
bool range_table_sort(struct range_table *table);

// Of the ranges that hold `address`, returns the one with the lowest value; or NULL.
const struct range *range_table_find(const struct range_table *table, uint64_t address);
