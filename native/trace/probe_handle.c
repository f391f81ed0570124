#include "native/trace/probe_handle.h"

#include <linux/bpf.h>
#include <linux/perf_event.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

// The open ones, for a fork handler, which takes no argument. There is room for more than a process
// may have on itself.
static struct {
    _Atomic uint64_t id; // written last, and 0 before the place is given up
    atomic_int fd;
    atomic_bool is_perf;
    atomic_bool is_taken;
} open_handles[512];

static uint64_t id_of(int fd, bool is_perf) {
    uint64_t id = 0; // for BPF, the type and the id with which every description starts
    union bpf_attr request;
    memset(&request, 0, sizeof request);
    request.info.bpf_fd = (uint32_t)fd;
    request.info.info_len = sizeof id;
    request.info.info = (uintptr_t)&id;
    long result = is_perf ? ioctl(fd, PERF_EVENT_IOC_ID, &id)
                          : syscall(SYS_bpf, BPF_OBJ_GET_INFO_BY_FD, &request, sizeof request);
    return result == 0 ? id : 0;
}

struct probe_handle probe_handle_of(int fd, bool is_perf) {
    struct probe_handle handle = {fd, is_perf, fd < 0 ? 0 : id_of(fd, is_perf)};
    for (size_t i = 0; handle.id && i < ARRAY_LEN(open_handles); i++) {
        if (atomic_exchange(&open_handles[i].is_taken, true))
            continue;
        open_handles[i].fd = fd;
        open_handles[i].is_perf = is_perf;
        open_handles[i].id = handle.id;
        break;
    }
    return handle;
}

void probe_handle_close(const struct probe_handle *handle) {
    if (handle->fd >= 0 && id_of(handle->fd, handle->is_perf) == handle->id)
        close(handle->fd);
    for (size_t i = 0; handle->id && i < ARRAY_LEN(open_handles); i++)
        if (open_handles[i].id == handle->id && open_handles[i].fd == handle->fd) {
            open_handles[i].id = 0;
            open_handles[i].is_taken = false;
            break;
        }
}

void probe_handle_close_all(void) {
    for (size_t i = 0; i < ARRAY_LEN(open_handles); i++) {
        struct probe_handle handle = {open_handles[i].fd, open_handles[i].is_perf,
                                      open_handles[i].id};
        if (handle.id)
            probe_handle_close(&handle);
    }
}
