// Signal context.
#include "native/events/perf_event.h"

#include <sys/ioctl.h>
#include <sys/syscall.h>

enum {
    PAGE = 4096
};

bool perf_event_is_intact(const struct perf_event *event) {
    uint64_t id;
    return event->fd >= 0 && ioctl(event->fd, PERF_EVENT_IOC_ID, &id) == 0 && id == event->id;
}

int64_t perf_event_count(const struct perf_event *event) {
    int64_t count;
    bool is_read = perf_event_is_intact(event) &&
                   syscall(SYS_read, event->fd, &count, sizeof count) == sizeof count;
    return is_read ? count : -1;
}

bool perf_event_set_period(const struct perf_event *event, int64_t period_ns) {
    return perf_event_is_intact(event) && ioctl(event->fd, PERF_EVENT_IOC_PERIOD, &period_ns) == 0;
}

void perf_event_abandon(struct perf_event *event) {
    if (event->ring)
        syscall(SYS_munmap, event->ring, PERF_EVENT_RING_SIZE);
    *event = (struct perf_event){.fd = -1};
}

static uint64_t word_at(const struct perf_event_mmap_page *ring, uint64_t position) {
    size_t size = ring->data_size ? ring->data_size : PAGE; // kernels before 4.1 do not say
    return *(const uint64_t *)((const char *)ring + size + position % size);
}

static struct perf_event_header header_at(const struct perf_event_mmap_page *ring,
                                          uint64_t position) {
    union {
        uint64_t word;
        struct perf_event_header header;
    } first = {word_at(ring, position)};
    first.header.size = MAX(first.header.size, (uint16_t)sizeof first);
    return first.header;
}

bool perf_event_has_sample_at(const struct perf_event *event, uint64_t result, uint64_t pc) {
    const struct perf_event_mmap_page *ring = event->ring;
    if (!ring)
        return false;
    uint64_t head = __atomic_load_n(&ring->data_head, __ATOMIC_ACQUIRE);
    for (uint64_t at = ring->data_tail; at < head;) {
        struct perf_event_header header = header_at(ring, at);
        at += header.size; // the registers come last
        if (header.type == PERF_RECORD_SAMPLE && word_at(ring, at - 16) == result &&
            word_at(ring, at - 8) == pc)
            return true;
    }
    return false;
}

bool perf_event_take_stack(const struct perf_event *event, uint64_t *addresses, size_t capacity,
                           size_t *count) {
    struct perf_event_mmap_page *ring = event->ring;
    bool found = false;
    *count = 0;
    while (ring && !found &&
           ring->data_tail < __atomic_load_n(&ring->data_head, __ATOMIC_ACQUIRE)) {
        uint64_t start = ring->data_tail;
        struct perf_event_header header = header_at(ring, start);
        found = header.type == PERF_RECORD_SAMPLE;
        // After the header come the number of addresses, and then those, with marks among them.
        uint64_t end = found ? MIN(16 + 8 * word_at(ring, start + 8), header.size) : 0;
        for (uint64_t at = 16; at < end && *count < capacity; at += 8)
            if (word_at(ring, start + at) < (uint64_t)PERF_CONTEXT_MAX)
                addresses[(*count)++] = word_at(ring, start + at);
        __atomic_store_n(&ring->data_tail, start + header.size, __ATOMIC_RELEASE);
    }
    return found;
}

void perf_event_drop_stacks(const struct perf_event *event) {
    if (event->ring)
        __atomic_store_n(&event->ring->data_tail,
                         __atomic_load_n(&event->ring->data_head, __ATOMIC_ACQUIRE),
                         __ATOMIC_RELEASE);
}
