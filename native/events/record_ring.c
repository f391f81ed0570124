#include "native/events/record_ring.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>

struct identity {
    int32_t pid;
    int32_t tid;
    int64_t time_ns;
    uint64_t id;
};

// The ring belongs to an event of our own that does nothing, and so outlasts any thread of others.
int record_ring_open(struct record_ring *ring, int cpu, size_t size, size_t wakeup_size) {
    struct perf_event_attr attributes = {.size = PERF_ATTR_SIZE_VER3,
                                         .type = PERF_TYPE_SOFTWARE,
                                         .config = PERF_COUNT_SW_DUMMY,
                                         .exclude_kernel = 1,
                                         .use_clockid = 1,
                                         .clockid = CLOCK_MONOTONIC,
                                         .watermark = 1,
                                         .wakeup_watermark = (uint32_t)wakeup_size};
    *ring = (struct record_ring){.size = size};
    ring->fd = (int)syscall(SYS_perf_event_open, &attributes, 0, cpu, -1, PERF_FLAG_FD_CLOEXEC);
    if (ring->fd < 0)
        return errno;
    void *pages =
        mmap(NULL, (size_t)getpagesize() + size, PROT_READ | PROT_WRITE, MAP_SHARED, ring->fd, 0);
    if (pages == MAP_FAILED) {
        close(ring->fd);
        return ENOMEM;
    }
    ring->pages = pages;
    return 0;
}

void record_ring_close(struct record_ring *ring) {
    if (!ring->pages)
        return;
    munmap(ring->pages, (size_t)getpagesize() + ring->size);
    close(ring->fd);
    ring->pages = NULL;
}

// Returns `spare` only for bytes that wrap.
static const void *bytes_at(const struct record_ring *ring, size_t offset, size_t size,
                            void *spare) {
    const char *data = (const char *)ring->pages + getpagesize();
    size_t at = (ring->pages->data_tail + offset) % ring->size;
    size_t first = ring->size - at;
    if (size <= first)
        return data + at;
    memcpy(spare, data + at, first);
    memcpy((char *)spare + first, data, size - first);
    return spare;
}

// A sample starts with its identity, and every other record ends with it.
static bool read_head(const struct record_ring *ring, struct record *record) {
    struct identity identity;
    if (ring->pages->data_tail >= __atomic_load_n(&ring->pages->data_head, __ATOMIC_ACQUIRE))
        return false;
    struct perf_event_header header =
        *(const struct perf_event_header *)bytes_at(ring, 0, sizeof header, &identity);
    size_t at = header.type == PERF_RECORD_SAMPLE ? sizeof header : header.size - sizeof identity;
    identity = *(const struct identity *)bytes_at(ring, at, sizeof identity, &identity);
    *record = (struct record){header, identity.pid, identity.tid, identity.time_ns, identity.id};
    return true;
}

bool record_ring_peek(const struct record_ring *ring, struct record *record,
                      uint8_t spare[UINT16_MAX]) {
    if (!read_head(ring, record))
        return false;
    size_t at = sizeof record->header +
                (record->header.type == PERF_RECORD_SAMPLE ? sizeof(struct identity) : 0);
    size_t size = record->header.size - sizeof record->header - sizeof(struct identity);
    record->body = cursor_of(bytes_at(ring, at, size, spare), size);
    return true;
}

void record_ring_drop(const struct record_ring *ring, const struct record *record) {
    __atomic_store_n(&ring->pages->data_tail, ring->pages->data_tail + record->header.size,
                     __ATOMIC_RELEASE);
}

int64_t record_ring_next_ns(const struct record_ring *ring) {
    struct record record;
    return read_head(ring, &record) ? record.time_ns : INT64_MAX;
}
