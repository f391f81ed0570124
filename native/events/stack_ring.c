#include "native/events/stack_ring.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#include "native/events/x86_64/perf_registers.h"
#include "native/events/x86_64/stack_end.h"

enum {
    DATA_SIZE = 16 * STACK_RING_COPY_SIZE,
    LARGEST_FRAME = 256 << 10
};

int stack_ring_open(struct stack_ring *ring, uint32_t type, uint64_t config, int64_t period,
                    pid_t tid) {
    struct perf_event_attr attributes = {
        .size = PERF_ATTR_SIZE_VER3,
        .type = type,
        .config = config,
        .sample_period = (uint64_t)period,
        .sample_type = PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
        .sample_regs_user = PERF_REGISTERS_MASK,
        .sample_stack_user = STACK_RING_COPY_SIZE,
        .disabled = 1,
        .exclude_callchain_user = 1,
        .watermark = 1,
        .wakeup_watermark = DATA_SIZE / 8,
    };
    ring->pages = NULL;
    int cause = perf_event_open_as(&ring->perf, &attributes, tid, 0);
    if (cause != 0)
        return cause;
    void *pages = mmap(NULL, (size_t)getpagesize() + DATA_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED,
                       ring->perf.fd, 0);
    if (pages == MAP_FAILED) {
        cause = errno;
        perf_event_close(&ring->perf);
        return cause;
    }
    ring->pages = pages;
    perf_event_enable(&ring->perf);
    return 0;
}

void stack_ring_close(struct stack_ring *ring) {
    perf_event_close(&ring->perf);
    if (ring->pages)
        munmap(ring->pages, (size_t)getpagesize() + DATA_SIZE);
    ring->pages = NULL;
}

static void copy_out(const struct stack_ring *ring, void *to, uint64_t position, size_t size) {
    const char *data = (const char *)ring->pages + getpagesize();
    size_t at = position % DATA_SIZE;
    size_t first = MIN(size, DATA_SIZE - at);
    memcpy(to, data + at, first);
    memcpy((char *)to + first, data, size - first);
}

static void parse(struct stack_sample *sample, size_t size) {
    struct cursor cursor = cursor_of(sample->record, size);
    sample->kernel_depth = 0;
    sample->copy = (struct guard_stack_copy){0};
    for (uint64_t left = cursor_unsigned(&cursor, 8); left > 0 && !cursor.failed; left--) {
        uint64_t address = cursor_unsigned(&cursor, 8);
        if (address < (uint64_t)PERF_CONTEXT_MAX && sample->kernel_depth < STACK_RING_KERNEL_DEPTH)
            sample->kernel[sample->kernel_depth++] = address;
    }
    if (cursor_unsigned(&cursor, 8) == PERF_SAMPLE_REGS_ABI_NONE)
        return;
    perf_registers_read(&cursor, &sample->registers);
    uint64_t room = cursor_unsigned(&cursor, 8);
    const char *bytes = (const char *)cursor_take(&cursor, room);
    uint64_t copied = cursor_unsigned(&cursor, 8);
    if (cursor.failed || copied > room)
        return;
    // A full copy may have run on into the next mapping, such as a library that the walk must read.
    uintptr_t sp = registers_sp(&sample->registers);
    size_t extent = copied == room ? stack_end_distance(sp, copied + LARGEST_FRAME) : 0;
    sample->copy = (struct guard_stack_copy){sp, bytes, copied, extent - MIN(extent, copied)};
}

bool stack_ring_take(struct stack_ring *ring, struct stack_sample *sample) {
    struct perf_event_header header = {0};
    while (ring->pages && header.type != PERF_RECORD_SAMPLE) {
        uint64_t tail = ring->pages->data_tail;
        if (tail >= __atomic_load_n(&ring->pages->data_head, __ATOMIC_ACQUIRE))
            break;
        copy_out(ring, &header, tail, sizeof header);
        size_t size = MAX(header.size, sizeof header) - sizeof header;
        copy_out(ring, sample->record, tail + sizeof header, size);
        __atomic_store_n(&ring->pages->data_tail, tail + sizeof header + size, __ATOMIC_RELEASE);
        if (header.type == PERF_RECORD_SAMPLE)
            parse(sample, size);
    }
    return header.type == PERF_RECORD_SAMPLE;
}
