#include "native/trace/probes.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/utsname.h>

#include "native/trace/removals.h"
#include "native/trace/x86_64/probe_program.h"

enum {
    OPEN_CALL_LIMIT = 1 << 14,
    // The process cannot end before the kernel has removed them, one by one.
    DESCRIPTOR_LIMIT = 64,
    DETACHING_LIMIT = 4 * DESCRIPTOR_LIMIT,
    OTHERS_DESCRIPTOR_LIMIT = 1 << 12,
    ATTACH_UPROBE_MULTI = 48,
    MAP_RING_BUFFER = 27,
    PROGRAM_SLEEPABLE = 1 << 4,
};

// BPF_LINK_CREATE's argument, which older headers lack.
struct link_request {
    uint32_t program_fd;
    uint32_t target_fd;
    uint32_t attach_type;
    uint32_t link_flags;
    const char *path;
    const uint64_t *offsets;
    const uint64_t *counter_offsets;
    const uint64_t *cookies;
    uint32_t count;
    uint32_t flags;
    uint32_t pid;
    uint32_t padding;
};

static int bpf(int command, void *argument, size_t size) {
    return (int)syscall(SYS_bpf, command, argument, size);
}

static struct probe_handle create_map(uint32_t type, uint32_t key_size, uint32_t value_size,
                                      uint32_t count, uint32_t flags) {
    union bpf_attr request;
    memset(&request, 0, sizeof request);
    request.map_type = type;
    request.key_size = key_size;
    request.value_size = value_size;
    request.max_entries = count;
    request.map_flags = flags;
    memcpy(request.map_name, "straddle", sizeof "straddle");
    return probe_handle_of(bpf(BPF_MAP_CREATE, &request, sizeof request), false);
}

static int load_program(const struct probes *probes, const struct site *site) {
    struct probe_program program;
    struct stat pids = {0};
    if (probes->copies_map.fd >= 0)
        stat("/proc/self/ns/pid", &pids);
    struct probe_program_setup setup = {probes->table_map.fd, probes->open_calls_map.fd,
                                        probes->signo,        probes->copies_map.fd,
                                        pids.st_dev,          pids.st_ino};
    probe_program_write(&program, &setup, site);
    union bpf_attr request;
    memset(&request, 0, sizeof request);
    request.prog_type = BPF_PROG_TYPE_KPROBE;
    request.prog_flags = probes->copies_map.fd >= 0 ? PROGRAM_SLEEPABLE : 0;
    request.expected_attach_type = site ? 0 : ATTACH_UPROBE_MULTI;
    request.insns = (uintptr_t)program.code;
    request.insn_cnt = (uint32_t)program.count;
    request.license = (uintptr_t) "Apache-2.0";
    memcpy(request.prog_name, "straddle", sizeof "straddle");
    int fd;
    do // the verifier gives up when a signal comes
        fd = bpf(BPF_PROG_LOAD, &request, sizeof request);
    while (fd < 0 && errno == EAGAIN);
    return fd;
}

// They came with Linux 6.6, but at first saw only the main thread of a process.
static bool has_links(void) {
    struct utsname system;
    char *rest = system.release;
    long major = uname(&system) == 0 ? strtol(system.release, &rest, 10) : 0;
    return major > 6 || (major == 6 && strtol(rest + 1, NULL, 10) >= 10);
}

static bool prepare(struct probes *probes, bool is_for_others, struct error *error) {
    AUTO_BUFFER struct buffer type = {0};
    if (buffer_read_file(&type, "/sys/bus/event_source/devices/uprobe/type"))
        probes->perf_type = (int)strtol(buffer_text(&type), NULL, 10);
    if (!probes->perf_type && !has_links())
        return error_set(error, "this kernel has no uprobes");
    probes->open_calls_map = create_map(BPF_MAP_TYPE_LRU_HASH, sizeof(struct open_call_key),
                                        sizeof(struct open_call), OPEN_CALL_LIMIT, 0);
    if (probes->open_calls_map.fd >= 0)
        probes->table_map = create_map(BPF_MAP_TYPE_ARRAY, sizeof(uint32_t),
                                       sizeof(struct probe_table), 1, BPF_F_MMAPABLE);
    if (probes->table_map.fd >= 0 && is_for_others)
        probes->copies_map = create_map(MAP_RING_BUFFER, 0, 0, CALL_RING_SIZE, 0);
    int program = (is_for_others ? probes->copies_map.fd : probes->table_map.fd) < 0
                      ? -1
                      : load_program(probes, has_links() ? NULL : &(struct site){0});
    if (program < 0 && (errno == EPERM || errno == EACCES))
        return error_set(error, "uprobes need root, or CAP_SYS_ADMIN");
    if (program < 0)
        return error_set(error, "uprobes need the BPF of Linux %s or later (%s)",
                         is_for_others ? "6.0" : "5.12", strerror(errno));
    if (has_links())
        probes->program = probe_handle_of(program, false);
    else
        close(program);
    void *table = mmap(NULL, sizeof *probes->table, PROT_READ | PROT_WRITE, MAP_SHARED,
                       probes->table_map.fd, 0);
    if (table == MAP_FAILED)
        return error_set(error, "the probes' table cannot be mapped (%s)", strerror(errno));
    madvise(table, sizeof *probes->table, MADV_DONTFORK);
    probes->table = table;
    probes->table->is_on = true;
    return true;
}

static void close_own_handles(const struct probes *probes) {
    probe_handle_close(&probes->program);
    probe_handle_close(&probes->table_map);
    probe_handle_close(&probes->copies_map);
    probe_handle_close(&probes->open_calls_map);
}

static bool init(struct probes *probes, int signo, bool is_for_others, struct error *error) {
    *probes = (struct probes){.table_map.fd = -1,
                              .open_calls_map.fd = -1,
                              .copies_map.fd = -1,
                              .program.fd = -1,
                              .signo = signo};
    if (prepare(probes, is_for_others, error))
        return true;
    close_own_handles(probes);
    return false;
}

bool probes_init(struct probes *probes, int signo, struct error *error) {
    return init(probes, signo, false, error);
}

bool probes_init_for_others(struct probes *probes, struct call_ring *ring, struct error *error) {
    return init(probes, SIGURG, true, error) &&
           (call_ring_map(ring, probes->copies_map.fd) ||
            error_set(error, "the probes' ring cannot be mapped (%s)", strerror(errno)));
}

static uint64_t offset_in_file(const struct elf_file *file, uint64_t address) {
    Elf64_Phdr segment;
    for (size_t i = 0; elf_file_segment(file, i, &segment); i++)
        if (segment.p_type == PT_LOAD && address - segment.p_vaddr < segment.p_filesz)
            return address - segment.p_vaddr + segment.p_offset;
    return UINT64_MAX;
}

static bool keep(probe_handles *handles, int fd, bool is_perf) {
    return fd >= 0 && VEC_PUSH(handles, probe_handle_of(fd, is_perf)); // there is room
}

static bool attach_link(const struct probes *probes, pid_t pid, const char *path,
                        const struct elf_file *file, const struct site *sites, size_t count,
                        probe_handles *handles) {
    AUTO_FREE uint64_t *words = calloc(2 * count, sizeof *words);
    for (size_t i = 0; words && i < count; i++) {
        words[i] = offset_in_file(file, sites[i].address);
        words[count + i] = probe_cookie(&sites[i]);
    }
    struct link_request request = {.program_fd = (uint32_t)probes->program.fd,
                                   .attach_type = ATTACH_UPROBE_MULTI,
                                   .path = path,
                                   .offsets = words,
                                   .cookies = words ? words + count : NULL,
                                   .count = (uint32_t)count,
                                   .pid = (uint32_t)pid};
    return words && keep(handles, bpf(BPF_LINK_CREATE, &request, sizeof request), false);
}

// The event is the main thread's, but its program runs for all that share that thread's memory.
static bool attach_event(const struct probes *probes, pid_t pid, const char *path,
                         const struct elf_file *file, const struct site *site,
                         probe_handles *handles) {
    struct perf_event_attr attributes = {.size = PERF_ATTR_SIZE_VER3,
                                         .type = (uint32_t)probes->perf_type,
                                         .config1 = (uintptr_t)path,
                                         .config2 = offset_in_file(file, site->address)};
    AUTO_CLOSE int program = load_program(probes, site);
    int fd = program < 0 ? -1
                         : (int)syscall(SYS_perf_event_open, &attributes, pid, -1, -1,
                                        PERF_FLAG_FD_CLOEXEC);
    return keep(handles, fd, true) && ioctl(fd, PERF_EVENT_IOC_SET_BPF, (long)program) == 0;
}

// No call may begin before its end can be seen.
static int compare_entries_last(const void *left, const void *right) {
    return (int)(((const struct site *)left)->roles & (SITE_ENTRY | SITE_OPEN)) -
           (int)(((const struct site *)right)->roles & (SITE_ENTRY | SITE_OPEN));
}

bool probes_attach(struct probes *probes, pid_t pid, const char *path, const struct elf_file *file,
                   const struct site *sites, size_t count, probe_handles *handles,
                   struct error *error) {
    bool uses_link = probes->program.fd >= 0;
    size_t needed = uses_link ? 1 : count;
    size_t limit = probes->copies_map.fd >= 0 ? OTHERS_DESCRIPTOR_LIMIT : DESCRIPTOR_LIMIT;
    if (probes->attached + needed > limit)
        return error_set(error, "the probes would take more than %zu descriptors", limit);
    if (removals_count() > DETACHING_LIMIT)
        return error_set(error, "the kernel is still removing those of earlier recordings");
    probe_handles made = {0};
    AUTO_FREE struct site *ordered = calloc(count, sizeof *sites);
    if (!ordered || !VEC_RESERVE(handles, handles->count + needed) || !VEC_RESERVE(&made, needed))
        return error_set(error, "memory ran out");
    qsort(memcpy(ordered, sites, count * sizeof *sites), count, sizeof *sites,
          compare_entries_last);

    bool is_done = !uses_link || attach_link(probes, pid, path, file, ordered, count, &made);
    for (size_t i = 0; is_done && !uses_link && i < count; i++)
        is_done = attach_event(probes, pid, path, file, &ordered[i], &made);
    enum {
        KERNEL_ENOTSUPP = 524
    };
    if (!is_done)
        error_set(error, "the kernel refuses the probes (%s)",
                  errno == KERNEL_ENOTSUPP ? "it cannot step over an instruction"
                                           : strerror(errno));
    probes->attached += made.count;
    for (; is_done && made.count > 0; made.count--)
        handles->items[handles->count++] = made.items[made.count - 1];
    probes_detach(probes, &made, NULL);
    return is_done;
}

void probes_halt(struct probes *probes) {
    if (probes->table) {
        probe_table_strays++;
        probes->table->is_on = false;
    }
}

void probes_detach(struct probes *probes, probe_handles *handles, const struct file_mark *file) {
    probes->attached -= handles->count;
    removals_add(handles, file);
    if (probes->copies_map.fd >= 0)
        removals_start(probes->signo, NULL);
}

void probes_deinit(struct probes *probes) {
    if (!probes->table)
        return;
    close_own_handles(probes);
    removals_start(probes->signo, probes->table);
    probes->table = NULL;
}
