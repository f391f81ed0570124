// Signal context.
#include "native/events/byte_sampler.h"

#include "native/base/random.h"

#define LONGEST_INTERVAL (INT64_C(1) << 46)

SIGNAL_SAFE_TLS struct byte_countdown byte_countdown;
_Atomic uint64_t byte_sampler_interval;

void byte_sampler_start(int64_t interval) {
    byte_sampler_interval = (uint64_t)MIN(MAX(interval, 1), LONGEST_INTERVAL);
}

void byte_sampler_stop(void) {
    byte_sampler_interval = 0;
}

static void count_down_from(uint64_t bytes, uint64_t interval) {
    uint64_t left = MIN(bytes, interval - 1);
    byte_countdown = (struct byte_countdown){left, interval, bytes - left};
}

// The size over its chance of 1 - e^-x, where x = size / interval is below 1. By the series
// x / (1 - e^-x) = 1 + x/2 + x^2/12 - x^4/720, which is right to 3 parts in 100,000.
static uint64_t weight_of(uint64_t size, uint64_t interval) {
    uint64_t x = (size << 16) / interval;
    uint64_t factor = (1 << 15) + x / 12 - (x * x * x >> 32) / 720;
    return interval + ((size * factor + random_below(1 << 16)) >> 16);
}

int64_t byte_sampler_weigh(uint64_t size) {
    uint64_t interval = byte_sampler_interval;
    if (!interval) {
        byte_countdown = (struct byte_countdown){.left = UINT64_MAX};
        return 0;
    }
    if (byte_countdown.setting != interval)
        count_down_from(random_exponential(interval), interval);
    if (size >= interval)
        return (int64_t)MIN(size, (uint64_t)INT64_MAX);
    uint64_t to_point = byte_countdown.left + byte_countdown.beyond;
    bool is_hit = size > to_point;
    count_down_from(is_hit ? random_exponential(interval) : to_point - size, interval);
    return is_hit ? (int64_t)weight_of(size, interval) : 0;
}
