// What link-time optimisation inlines into inlined.cpp.
#include <cstdint>
#include <ctime>

namespace timing {
static int64_t in_ns(const timespec &time) {
    return time.tv_sec * 1000000000 + time.tv_nsec;
}
} // namespace timing

__attribute__((visibility("hidden"))) int64_t cpu_time_ns() {
    timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return timing::in_ns(now);
}
