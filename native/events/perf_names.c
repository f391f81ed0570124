#include "native/events/perf_names.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <string.h>
#include <strings.h>

#define READ_MISSES(cache)                                                                         \
    ((cache) | PERF_COUNT_HW_CACHE_OP_READ << 8 | PERF_COUNT_HW_CACHE_RESULT_MISS << 16)

const struct perf_name perf_names[] = {
    {"page-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS, 16},
    {"minor-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MIN, 16},
    {"major-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MAJ, 1},
    {"context-switches", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES, 1},
    {"cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES, 10000000},
    {"instructions", PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS, 10000000},
    {"cache-references", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_REFERENCES, 1000000},
    {"cache-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES, 100000},
    {"branch-instructions", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS, 10000000},
    {"branch-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES, 100000},
    {"bus-cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BUS_CYCLES, 1000000},
    {"L1-dcache-load-misses", PERF_TYPE_HW_CACHE, READ_MISSES(PERF_COUNT_HW_CACHE_L1D), 1000000},
    {"LLC-load-misses", PERF_TYPE_HW_CACHE, READ_MISSES(PERF_COUNT_HW_CACHE_LL), 100000},
    {"dTLB-load-misses", PERF_TYPE_HW_CACHE, READ_MISSES(PERF_COUNT_HW_CACHE_DTLB), 100000},
    {NULL},
};

const struct perf_name *perf_name_find(const char *name) {
    for (const struct perf_name *row = perf_names; row->name; row++)
        if (strcasecmp(name, row->name) == 0)
            return row;
    return NULL;
}

bool perf_name_explain(const struct perf_name *name, int cause, struct error *error) {
    if (name->type != PERF_TYPE_SOFTWARE &&
        (cause == ENOENT || cause == EOPNOTSUPP || cause == ENODEV || cause == EINVAL))
        return error_set(error,
                         "this machine has no hardware counter for %s, as is usual in virtual "
                         "machines; try event=cpu",
                         name->name);
    bool needs_kernel =
        name->type == PERF_TYPE_SOFTWARE && name->config == PERF_COUNT_SW_CONTEXT_SWITCHES;
    return error_set(
        error,
        "cannot open the perf event %s (%s); it needs root or kernel.perf_event_paranoid=%d, and a "
        "container's seccomp profile must allow perf_event_open%s",
        name->name, strerror(cause), needs_kernel ? 1 : 2,
        needs_kernel ? "; event=offcpu needs neither" : "");
}
