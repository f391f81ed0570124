// How much more memory this process's control groups allow.
#pragma once

#include <stdint.h>

// `membership` is a file like /proc/self/cgroup, and `mount` a folder like /sys/fs/cgroup, of
// either version. Cached files count as free. Returns UINT64_MAX where there is no limit.
uint64_t headroom_bytes(const char *membership, const char *mount);
