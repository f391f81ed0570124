// The descriptors of uprobes and of their maps and programs. Any thread may call.
#pragma once

#include "native/base/vec.h"

// A descriptor, and how to tell that the host has not closed it and opened another.
struct probe_handle {
    int fd;
    bool is_perf;
    uint64_t id;
};

typedef VEC(struct probe_handle) probe_handles;

// `fd` may be -1.
struct probe_handle probe_handle_of(int fd, bool is_perf);
// For a probe it takes tens of milliseconds.
void probe_handle_close(const struct probe_handle *handle);

// For a forked child, whose copies would keep its parent's probes in place. It takes no lock.
void probe_handle_close_all(void);
