// Lets a workload's thread wait for another without a lock of any kind.
#pragma once

#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static inline void await_flag(const atomic_int *flag) {
    while (!*flag)
        usleep(500);
}

// The thread sets `tid` just before it blocks.
static inline void await_sleep(const atomic_int *tid) {
    await_flag(tid);
    char path[64];
    snprintf(path, sizeof path, "/proc/self/task/%d/stat", *tid);
    for (char line[256] = ""; !strstr(line, ") S "); usleep(500)) {
        FILE *file = fopen(path, "r");
        if (!fgets(line, sizeof line, file))
            line[0] = '\0';
        fclose(file);
    }
}
