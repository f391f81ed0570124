#include "native/events/perf_event.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/select.h>
#include <sys/syscall.h>

#include "native/events/x86_64/interruption.h"

// The descriptors are the process's, and so is this choice.
static bool avoids_low_descriptors;

void perf_event_avoid_low_descriptors(void) {
    avoids_low_descriptors = true;
}

// select() works only on descriptors below FD_SETSIZE, so we leave most of those to the host. The
// first move makes the kernel grow the table, which takes milliseconds once there are threads.
static int move_out_of_the_way(int fd) {
    enum {
        LOW_DESCRIPTORS_WE_MAY_KEEP = 64
    };
    int lowest = avoids_low_descriptors              ? FD_SETSIZE - LOW_DESCRIPTORS_WE_MAY_KEEP
                 : fd >= LOW_DESCRIPTORS_WE_MAY_KEEP ? FD_SETSIZE
                                                     : 0;
    int moved = fd < lowest ? fcntl(fd, F_DUPFD_CLOEXEC, lowest) : -1;
    if (moved < 0 && fd <= STDERR_FILENO) // a host that has closed it expects to get it next
        moved = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    if (moved < 0)
        return fd;
    close(fd);
    return moved;
}

int perf_event_open(struct perf_event *event, const struct perf_event_setup *setup) {
    struct perf_event_attr attributes = {
        .size = PERF_ATTR_SIZE_VER3,
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = (uint64_t)setup->period_ns,
        .sample_type = setup->count_kernel ? PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER : 0,
        .sample_regs_user = setup->count_kernel ? INTERRUPTION_PERF_REGISTERS : 0,
        .disabled = 1,
        .exclude_kernel = !setup->count_kernel,
        .exclude_callchain_user = 1,
        .wakeup_events = 1,
    };
    int cause = perf_event_open_as(event, &attributes, setup->tid, setup->signo);
    if (cause == 0 && setup->count_kernel) {
        void *ring =
            mmap(NULL, PERF_EVENT_RING_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, event->fd, 0);
        event->ring = ring == MAP_FAILED ? NULL : ring;
    }
    return cause;
}

int perf_event_open_as(struct perf_event *event, struct perf_event_attr *attributes, pid_t tid,
                       int signo) {
    *event = (struct perf_event){0};
    event->fd = (int)syscall(SYS_perf_event_open, attributes, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
    if (event->fd < 0)
        return errno;
    event->fd = move_out_of_the_way(event->fd);

    struct f_owner_ex owner = {F_OWNER_TID, tid};
    if (ioctl(event->fd, PERF_EVENT_IOC_ID, &event->id) == 0 &&
        (!signo ||
         (fcntl(event->fd, F_SETOWN_EX, &owner) == 0 && fcntl(event->fd, F_SETSIG, signo) == 0 &&
          fcntl(event->fd, F_SETFL, O_ASYNC) == 0)))
        return 0;
    int cause = errno;
    close(event->fd);
    event->fd = -1;
    return cause;
}

void perf_event_enable(const struct perf_event *event) {
    ioctl(event->fd, PERF_EVENT_IOC_ENABLE, 0);
}

void perf_event_close(struct perf_event *event) {
    if (perf_event_is_intact(event)) {
        ioctl(event->fd, PERF_EVENT_IOC_DISABLE, 0); // a forked child may have the descriptor too
        close(event->fd);
    }
    perf_event_abandon(event);
}
