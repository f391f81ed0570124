#include "agent/cli/outside/feeds.h"

#include <errno.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <time.h>

#include "native/events/perf_names.h"
#include "native/events/x86_64/perf_registers.h"

enum {
    CPU_COPY_SIZE = 60 << 10, // a whole record must stay under 64 KiB
    OTHER_COPY_SIZE = 32 << 10,
    LARGEST_RING = 8 << 20,
    SMALLEST_RING = 128 << 10,
    FEED_MEMORY = 128 << 20, // over all CPUs
    INHERIT_THREAD_BIT = 35, // among the attributes' flags, which older headers lack
};

static int open_event(struct perf_event_attr *attributes, pid_t tid, int cpu) {
    return (int)syscall(SYS_perf_event_open, attributes, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

// Returns 0 or an errno.
static int try_on_self(struct perf_event_attr attributes) {
    attributes.disabled = 1;
    AUTO_CLOSE int fd = open_event(&attributes, 0, -1);
    return fd < 0 ? errno : 0;
}

// Before Linux 5.13, children inherit the events anyway, and their records are dropped.
static void leave_out_children(struct perf_event_attr *attributes) {
    struct perf_event_attr narrower = *attributes;
    uint8_t *flags = (uint8_t *)&narrower + offsetof(struct perf_event_attr, read_format) +
                     sizeof narrower.read_format;
    flags[INHERIT_THREAD_BIT / 8] |= 1 << INHERIT_THREAD_BIT % 8;
    if (try_on_self(narrower) == 0)
        *attributes = narrower;
}

static bool explain(const struct event_request *request, int cause, struct error *error) {
    if (request && request->kind == EVENT_COUNTER)
        return perf_name_explain(perf_name_find(request->name), cause, error);
    if (request && request->kind == EVENT_OFFCPU)
        return error_set(error,
                         "offcpu from outside needs root or kernel.perf_event_paranoid=1 (%s); the "
                         "agent of `straddle run` needs neither",
                         strerror(cause));
    return error_set(error,
                     "cannot open a perf event (%s); profiling from outside needs root or "
                     "kernel.perf_event_paranoid=2, and a "
                     "container's seccomp profile must allow perf_event_open; the agent of "
                     "`straddle run` needs neither",
                     strerror(cause));
}

static bool describe_samples(struct perf_event_attr *attributes,
                             const struct event_request *request, bool all_user,
                             struct error *error) {
    const struct perf_name *name =
        perf_name_find(request->kind == EVENT_OFFCPU ? "context-switches" : request->name);
    attributes->type = name ? name->type : PERF_TYPE_SOFTWARE;
    attributes->config = name ? name->config : PERF_COUNT_SW_CPU_CLOCK;
    attributes->sample_period = request->kind == EVENT_OFFCPU ? 1 : (uint64_t)request->interval;
    attributes->sample_type |=
        PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    attributes->sample_regs_user = PERF_REGISTERS_MASK;
    attributes->sample_stack_user = name ? OTHER_COPY_SIZE : CPU_COPY_SIZE;
    attributes->exclude_callchain_user = 1;
    attributes->exclude_callchain_kernel = all_user;
    attributes->disabled = 1;
    bool needs_kernel = attributes->type == PERF_TYPE_SOFTWARE &&
                        attributes->config == PERF_COUNT_SW_CONTEXT_SWITCHES;
    attributes->exclude_kernel = 0;
    int cause = try_on_self(*attributes);
    if (cause != 0 && !needs_kernel) {
        attributes->exclude_kernel = attributes->exclude_callchain_kernel = 1;
        cause = try_on_self(*attributes);
    }
    return cause == 0 || explain(request, cause, error);
}

static int open_rings(struct feeds *feeds, size_t size, bool wants_news_at_once) {
    for (size_t feed = 0; feed < feeds->count; feed++) {
        size_t own_size = feed == 0 ? size / 8 : size;
        size_t wakeup_size = feed == 0 && wants_news_at_once ? 1 : own_size / 8;
        for (int cpu = 0; cpu < sysconf(_SC_NPROCESSORS_CONF); cpu++) {
            struct feed_ring made = {.cpu = cpu, .feed = feed};
            int cause = VEC_RESERVE(&feeds->rings, feeds->rings.count + 1)
                            ? record_ring_open(&made.ring, cpu, own_size, wakeup_size)
                            : ENOMEM;
            if (cause == 0)
                feeds->rings.items[feeds->rings.count++] = made;
            else if (cause != ENODEV) // the CPU is offline
                return cause;
        }
    }
    return 0;
}

// Rings are locked memory, of which an ordinary user has little.
static bool open_largest_rings(struct feeds *feeds, bool wants_news_at_once, struct error *error) {
    size_t size = LARGEST_RING;
    while (size > LARGEST_RING / 8 && size * (size_t)sysconf(_SC_NPROCESSORS_CONF) > FEED_MEMORY)
        size /= 2;
    int cause;
    while ((cause = open_rings(feeds, size, wants_news_at_once)) == ENOMEM) {
        while (feeds->rings.count > 0)
            record_ring_close(&feeds->rings.items[--feeds->rings.count].ring);
        if ((size /= 2) < SMALLEST_RING)
            return error_set(
                error, "there is not enough locked memory for perf's rings; raise `ulimit -l`");
    }
    VEC_EACH (made, &feeds->rings)
        if (!VEC_PUSH(&feeds->waits, (struct pollfd){made->ring.fd, POLLIN}))
            return error_set(error, "out of memory");
    return cause == 0 || explain(NULL, cause, error);
}

bool feeds_init(struct feeds *feeds, const struct event_options *events, bool has_children,
                struct error *error) {
    struct perf_event_attr common = {.size = PERF_ATTR_SIZE_VER3,
                                     .type = PERF_TYPE_SOFTWARE,
                                     .config = PERF_COUNT_SW_DUMMY,
                                     .sample_type = RECORD_SAMPLE_TYPE,
                                     .inherit = 1,
                                     .exclude_kernel = 1,
                                     .sample_id_all = 1,
                                     .use_clockid = 1,
                                     .clockid = CLOCK_MONOTONIC};
    int cause = try_on_self(common);
    if (cause != 0)
        return explain(NULL, cause, error);
    if (!has_children)
        leave_out_children(&common);
    struct perf_event_attr *news = &feeds->items[feeds->count++].attributes;
    *news = common;
    news->mmap = news->mmap2 = news->comm = news->comm_exec = news->task = 1;
    news->context_switch = event_options_find(events, EVENT_OFFCPU) != NULL;
    for (const struct event_request *request = events->requests;
         request < events->requests + events->count; request++) {
        if (request->kind == EVENT_TRACE)
            continue;
        struct feed *feed = &feeds->items[feeds->count++];
        *feed = (struct feed){request, common};
        if (!describe_samples(&feed->attributes, request, events->all_user, error))
            return false;
    }
    // A new process has no probes until we hear of it.
    return open_largest_rings(
        feeds, event_options_find(events, EVENT_TRACE) && !news->context_switch, error);
}

bool feeds_attach(struct feeds *feeds, pid_t tid, struct error *error) {
    VEC_EACH (made, &feeds->rings) {
        struct feed *feed = &feeds->items[made->feed];
        uint64_t id;
        int fd = open_event(&feed->attributes, tid, made->cpu);
        if (fd < 0 && errno == ESRCH)
            return true;
        if (fd < 0 || ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, made->ring.fd) != 0 ||
            ioctl(fd, PERF_EVENT_IOC_ID, &id) != 0 ||
            !idmap_put(&feeds->roots, id, (uint32_t)tid) || !VEC_PUSH(&feed->fds, fd))
            return error_set(error, "cannot open a perf event on thread %d: %s; %s", tid,
                             strerror(errno),
                             errno == EMFILE ? "each thread takes two descriptors or more for each "
                                               "CPU, so raise `ulimit -Hn`"
                                             : "try sudo");
    }
    return true;
}

void feeds_enable(const struct feeds *feeds, bool is_on) {
    for (size_t feed = is_on ? 1 : 0; feed < feeds->count; feed++)
        VEC_EACH (fd, &feeds->items[feed].fds)
            ioctl(*fd, is_on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

int64_t feeds_total(const struct feeds *feeds, size_t feed) {
    int64_t total = 0;
    VEC_EACH (fd, &feeds->items[feed].fds) {
        int64_t count;
        total += read(*fd, &count, sizeof count) == sizeof count ? count : 0;
    }
    return total;
}

const struct feed_ring *feeds_oldest(const struct feeds *feeds, int64_t *time_ns) {
    const struct feed_ring *oldest = NULL;
    *time_ns = INT64_MAX;
    VEC_EACH (made, &feeds->rings) {
        int64_t next_ns = record_ring_next_ns(&made->ring);
        oldest = next_ns < *time_ns ? made : oldest;
        *time_ns = MIN(next_ns, *time_ns);
    }
    return oldest;
}

void feeds_wait(struct feeds *feeds, int timeout_ms) {
    poll(feeds->waits.items, feeds->waits.count, timeout_ms);
}
