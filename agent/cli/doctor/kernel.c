// Finds out what the kernel allows by trying it, in a child that has the target's rights.
#include "agent/cli/doctor/doctor.h"

#include <errno.h>
#include <linux/capability.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "agent/cli/attach/target_files.h"
#include "native/symbols/kernel_symbols.h"

// Each is 0 or an errno.
struct trials {
    int user_time;
    int kernel_time;
    int counters;
    int symbols;
};

static int try_event(uint32_t type, uint64_t config, bool counts_kernel) {
    struct perf_event_attr attributes = {.size = PERF_ATTR_SIZE_VER3,
                                         .type = type,
                                         .config = config,
                                         .sample_period = 10000000,
                                         .disabled = 1,
                                         .exclude_kernel = !counts_kernel};
    AUTO_CLOSE int fd = (int)syscall(SYS_perf_event_open, &attributes, 0, -1, -1, 0);
    return fd < 0 ? errno : 0;
}

// Capabilities in another user namespace count for nothing with perf.
static void take_capabilities(uint64_t wanted) {
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[2];
    if (syscall(SYS_capget, &header, sets) != 0)
        return;
    sets[0].effective = sets[0].permitted & (uint32_t)wanted;
    sets[1].effective = sets[1].permitted & (uint32_t)(wanted >> 32);
    syscall(SYS_capset, &header, sets);
}

static struct trials make_trials(const struct target *target) {
    char path[48] = "/proc/kallsyms";
    if (target) {
        uint64_t capabilities = target_shares_namespace(target, "user") ? target->capabilities : 0;
        snprintf(path, sizeof path, "/proc/self/fd/%d",
                 target_open(target, "/proc/kallsyms", O_PATH));
        identity_assume(target); // for the rest of this process
        take_capabilities(capabilities);
    }
    CLEANUP(kernel_symbols_deinit) struct kernel_symbols symbols;
    kernel_symbols_init(&symbols, path);
    return (struct trials){try_event(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK, false),
                           try_event(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK, true),
                           try_event(PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES, false),
                           symbols.count > 0 ? 0 : EACCES};
}

static bool run_trials(const struct target *target, struct trials *trials) {
    int ends[2];
    if (pipe(ends) != 0)
        return false;
    pid_t child = fork();
    if (child == 0) {
        *trials = make_trials(target);
        _exit(write(ends[1], trials, sizeof *trials) < 0);
    }
    close(ends[1]);
    bool is_done = child > 0 && read(ends[0], trials, sizeof *trials) == sizeof *trials;
    close(ends[0]);
    if (child > 0)
        waitpid(child, NULL, 0);
    return is_done;
}

static const char *read_setting(struct buffer *value, const char *name) {
    char path[64];
    snprintf(path, sizeof path, "/proc/sys/kernel/%s", name);
    if (!buffer_read_file(value, path) || value->size == 0)
        return "unknown";
    value->size--;
    return buffer_text(value);
}

static void judge_sampling(const struct trials *trials, const char *paranoia, bool is_filtered) {
    if (trials->user_time)
        doctor_say(VERDICT_LIMITED, "perf events",
                   "refused (%s), so CPU timers take the samples, and see short threads only in "
                   "part; %s, and kernel.perf_event_paranoid is %s",
                   strerror(trials->user_time),
                   trials->user_time == EACCES ? "it takes 2 or less, or CAP_PERFMON"
                                               : "a seccomp profile may be the cause",
                   paranoia);
    else if (is_filtered)
        doctor_say(VERDICT_LIMITED, "perf events",
                   "allowed by the kernel, but the process has a seccomp filter, which may refuse "
                   "them; CPU timers then take the samples, without kernel frames");
    else
        doctor_say(VERDICT_OK, "perf events", "allowed; kernel.perf_event_paranoid is %s",
                   paranoia);
}

void doctor_check_kernel(const struct target *target) {
    AUTO_BUFFER struct buffer paranoia_text = {0};
    AUTO_BUFFER struct buffer restriction_text = {0};
    const char *paranoia = read_setting(&paranoia_text, "perf_event_paranoid");
    struct trials trials;
    if (!run_trials(target, &trials)) {
        doctor_say(VERDICT_LIMITED, "perf events", "unknown, because the trial did not finish");
        return;
    }
    judge_sampling(&trials, paranoia, target && target->has_seccomp);
    if (trials.kernel_time)
        doctor_say(VERDICT_LIMITED, "kernel frames",
                   "none; kernel time counts on the stack that entered the kernel. They take perf "
                   "events with kernel.perf_event_paranoid at most 1 (it is %s), or CAP_PERFMON",
                   paranoia);
    else
        doctor_say(VERDICT_OK, "kernel frames", "allowed");
    if (trials.symbols)
        doctor_say(
            VERDICT_LIMITED, "kernel symbols",
            "/proc/kallsyms shows no addresses. That takes kernel.kptr_restrict 0 (it is %s) "
            "with kernel.perf_event_paranoid at most 1, or CAP_SYSLOG",
            read_setting(&restriction_text, "kptr_restrict"));
    else
        doctor_say(VERDICT_OK, "kernel symbols", "readable in /proc/kallsyms");
    if (trials.counters)
        doctor_say(VERDICT_LIMITED, "CPU counters", "no cycles, cache-misses and the like: %s",
                   trials.user_time ? "they need perf events"
                                    : "the processor offers none, as in most virtual machines");
    else
        doctor_say(VERDICT_OK, "CPU counters", "cycles can be sampled");
}
