#include "native/events/cpu_state.h"

#include <dlfcn.h>
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>

#include "native/base/hash.h"
#include "native/base/pages.h"
#include "native/events/cpu_timer.h"

// A shorter first period would flood a thread whose signal is blocked, until we notice.
#define SHORTEST_FIRST_PERIOD_NS (50 * NS_PER_US)
// A thread that has run for longer when it is added has done more than start.
#define LONGEST_START_NS NS_PER_MS
#define STUCK_HANDLER_NS (2 * NS_PER_S)

// We take at most a quarter of a limit that the host also lives under.
static bool within_budget(size_t used, __rlimit_resource_t resource) {
    struct rlimit limit;
    return getrlimit(resource, &limit) == 0 && used < limit.rlim_cur / 4;
}

// Rings are locked memory. These stay within what the kernel gives each user for perf alone.
static bool ring_within_budget(size_t used) {
    enum {
        RINGS_PER_CPU = 64
    };
    static long cpus;
    if (!cpus)
        cpus = sysconf(_SC_NPROCESSORS_ONLN);
    return used < (size_t)cpus * RINGS_PER_CPU || geteuid() == 0;
}

static void open_sources(struct cpu_sampler *sampler, struct cpu_thread *thread, int64_t first_ns) {
    enum cpu_engine engine = sampler->report.engine;
    struct perf_event_setup setup = {
        .tid = thread->tid,
        .signo = sampler->options.signo,
        .period_ns = first_ns,
        .count_kernel = engine == CPU_ENGINE_PERF && ring_within_budget(sampler->perf_count),
    };
    bool has_perf = engine != CPU_ENGINE_TIMER &&
                    within_budget(sampler->perf_count, RLIMIT_NOFILE) &&
                    perf_event_open(&thread->perf, &setup) == 0;
    sampler->perf_count += has_perf;
    thread->period_is_random = thread->had_perf = has_perf;
    thread->has_spare_timer = false;
    thread->perf_sees_kernel = has_perf && setup.count_kernel;
    if (!thread->perf_sees_kernel && within_budget(sampler->timer_count, RLIMIT_SIGPENDING))
        thread->timer = cpu_timer_start(thread->tid, setup.signo, &sample_signal_clients, first_ns,
                                        sampler->options.interval_ns);
    sampler->timer_count += thread->timer >= 0;

    if (!has_perf && thread->timer >= 0)
        sampler->report.threads_on_timer += engine != CPU_ENGINE_TIMER;
    else if (!has_perf && clock_ns(clock_of_thread(thread->tid)) >= 0)
        sampler->report.threads_unsampled++;
}

// Spreads evenly over the interval from one call to the next (steps of the golden ratio), so that a
// sum over many short threads errs far less than with independent draws.
static int64_t next_phase(uint64_t *state, int64_t interval_ns) {
    *state += UINT64_C(0x9e3779b97f4a7c15);
    return (int64_t)((unsigned __int128)*state * (uint64_t)interval_ns >> 64);
}

static bool is_self(pid_t tid) {
    return tid == syscall(SYS_gettid);
}

static void on_thread_added(void *argument, uint32_t index, pid_t tid, bool is_new) {
    struct cpu_sampler *sampler = argument;
    struct cpu_thread *thread = &sampler->threads[index];
    if (thread->state != CPU_THREAD_OFF)
        return;
    // A random first period gives a thread that is shorter than the interval its fair chance.
    int64_t interval_ns = sampler->options.interval_ns;
    int64_t first_ns = next_phase(&sampler->phase, interval_ns);
    thread->tid = tid;
    thread->perf = (struct perf_event){.fd = -1};
    thread->timer = -1;
    walk_pace_init(&thread->pace, &sampler->table->walked_ns[index]);
    thread->skipped = 0;
    thread->silent_since_ns = -1;
    bool is_starting =
        is_new && is_self(tid) && clock_ns(CLOCK_THREAD_CPUTIME_ID) < LONGEST_START_NS;
    open_sources(sampler, thread, MAX(first_ns, SHORTEST_FIRST_PERIOD_NS));

    int64_t now_ns = MAX(clock_ns(clock_of_thread(tid)), 0);
    thread->latest_ns = now_ns;
    thread->start_ns = is_new ? 0 : now_ns;
    thread->reported_ns = now_ns + first_ns - interval_ns;
    // What the thread ran before now is rounded at random too, so that it sums to the truth.
    int64_t earlier =
        (now_ns - thread->start_ns + (int64_t)(hash_word(sampler->phase) % (uint64_t)interval_ns)) /
        interval_ns;
    if (is_starting)
        cpu_report_here(sampler, thread, earlier);
    else if (earlier > 0)
        sampler->consumer.missed(sampler->consumer.argument, index, CPU_MISS_UNSAMPLED,
                                 (uint32_t)earlier);
    thread->state = CPU_THREAD_IDLE;
    if (thread->perf.fd >= 0)
        perf_event_enable(&thread->perf);
}

// Waits out the thread's handler, and reads its clock if it still has one.
static bool own_thread(struct cpu_thread *thread) {
    int64_t deadline = clock_ns(CLOCK_MONOTONIC) + STUCK_HANDLER_NS;
    while (!cpu_thread_try_own(thread)) {
        if (thread->state == CPU_THREAD_OFF || clock_ns(CLOCK_MONOTONIC) > deadline)
            return false;
        usleep(50);
    }
    int64_t now_ns = clock_ns(clock_of_thread(thread->tid));
    thread->latest_ns = MAX(thread->latest_ns, now_ns);
    return true;
}

static bool blocks_signal(pid_t tid, int signo) {
    sigset_t own;
    if (is_self(tid)) // as each thread ends, so it is worth sparing the file
        return pthread_sigmask(SIG_BLOCK, NULL, &own) == 0 && sigismember(&own, signo) == 1;

    char text[4096];
    snprintf(text, sizeof text, "/proc/self/task/%d/status", tid);
    AUTO_CLOSE int fd = open(text, O_RDONLY | O_CLOEXEC);
    ssize_t size = fd < 0 ? -1 : read(fd, text, sizeof text - 1);
    text[MAX(size, 0)] = '\0';
    const char *field = strstr(text, "\nSigBlk:");
    return field && strtoull(field + 8, NULL, 16) >> (signo - 1) & 1;
}

static void settle(struct cpu_sampler *sampler, struct cpu_thread *thread) {
    int64_t owed = cpu_thread_owed(sampler, thread, 0);
    bool blocked = owed > 0 && blocks_signal(thread->tid, sampler->options.signo);
    cpu_report_missed(sampler, thread, blocked ? CPU_MISS_SIGNAL_BLOCKED : CPU_MISS_UNSAMPLED,
                      owed);
}

static void on_thread_ended(void *argument, uint32_t index) {
    struct cpu_sampler *sampler = argument;
    struct cpu_thread *thread = &sampler->threads[index];
    if (!own_thread(thread))
        return;
    sampler->perf_count -= thread->had_perf;
    sampler->timer_count -= thread->timer >= 0 && !thread->has_spare_timer;
    perf_event_close(&thread->perf);
    if (thread->timer >= 0)
        cpu_timer_stop(thread->timer);
    settle(sampler, thread);
    if (is_self(thread->tid)) { // closing its event takes a while
        thread->latest_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
        cpu_report_here(sampler, thread, cpu_thread_owed(sampler, thread, 0));
    }
    sampler->covered_ns += thread->latest_ns - thread->start_ns;
    thread->state = CPU_THREAD_OFF;
}

static void settle_thread(void *argument, uint32_t index) {
    struct cpu_sampler *sampler = argument;
    struct cpu_thread *thread = &sampler->threads[index];
    if (!own_thread(thread))
        return;
    settle(sampler, thread);
    perf_event_drop_stacks(&thread->perf);
    thread->state = CPU_THREAD_IDLE;
}

// Looks after a thread that takes no signals.
static void check_thread(void *argument, uint32_t index) {
    struct cpu_sampler *sampler = argument;
    struct cpu_thread *thread = &sampler->threads[index];
    if (!cpu_thread_try_own(thread))
        return;
    int64_t now_ns = clock_ns(clock_of_thread(thread->tid));
    bool is_silent = now_ns - thread->latest_ns > 2 * sampler->options.interval_ns + 20 * NS_PER_MS;
    if (now_ns - thread->reported_ns > 2 * sampler->options.interval_ns)
        cpu_thread_end_random_period(sampler, thread);
    // In a long system call, or while a hypervisor holds its processor, its signal is still to
    // come.
    if (is_silent && (thread->silent_since_ns == thread->latest_ns ||
                      blocks_signal(thread->tid, sampler->options.signo))) {
        thread->latest_ns = now_ns;
        settle(sampler, thread);
    }
    if (is_silent)
        thread->silent_since_ns = thread->latest_ns;
    thread->state = CPU_THREAD_IDLE;
}

static void choose_engine(struct cpu_sampler *sampler) {
    struct cpu_report *report = &sampler->report;
    for (report->engine = sampler->options.engine; report->engine != CPU_ENGINE_TIMER;
         report->engine++) {
        bool kernel = report->engine == CPU_ENGINE_PERF;
        struct perf_event probe;
        int cause = perf_event_open(&probe, &(struct perf_event_setup){(pid_t)syscall(SYS_gettid),
                                                                       sampler->options.signo,
                                                                       NS_PER_S, kernel});
        perf_event_close(&probe);
        if (cause == 0)
            break;
        report->perf_errno = cause;
    }
}

static void find_pthread_create(struct cpu_sampler *sampler) {
    Dl_info place;
    void *symbol = NULL;
    if (dladdr1((void *)pthread_create, &place, &symbol, RTLD_DL_SYMENT) && symbol) {
        sampler->create_start = (uintptr_t)place.dli_saddr;
        sampler->create_end = sampler->create_start + ((const Elf64_Sym *)symbol)->st_size;
    }
}

struct cpu_sampler *cpu_sampler_start(const struct cpu_options *options,
                                      struct cpu_consumer consumer, struct thread_table *threads,
                                      struct scratch *scratch, struct error *error) {
    struct cpu_sampler *sampler = pages_reserve(sizeof *sampler);
    if (!sampler) {
        error_set(error, "out of memory for the CPU sampler");
        return NULL;
    }
    sampler->options = *options;
    sampler->consumer = consumer;
    sampler->phase = hash_word((uint64_t)clock_ns(CLOCK_MONOTONIC));
    sampler->table = threads;
    sampler->scratch = scratch;
    find_pthread_create(sampler);
    sampler->client = (struct signal_client){cpu_handle_signal, sampler};
    sampler->observer = (struct thread_observer){on_thread_added, on_thread_ended, sampler};
    if (!sample_signal_add(&sampler->client, options->signo, error)) {
        cpu_sampler_destroy(sampler);
        return NULL;
    }
    choose_engine(sampler);
    sampler->process_start_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    thread_table_observe(threads, &sampler->observer);
    return sampler;
}

struct cpu_report cpu_sampler_report(struct cpu_sampler *sampler) {
    SCOPED_LOCK(&sampler->table->lock);
    return sampler->report;
}

void cpu_sampler_tend(struct cpu_sampler *sampler, bool thorough) {
    // The time that passed without our handler must not land on the next stack.
    if (sample_signal_take(sampler->options.signo) == SIGNAL_CHAIN_RAISED)
        thread_table_each_live(sampler->table, settle_thread, sampler);
    if (thorough)
        thread_table_each_live(sampler->table, check_thread, sampler);
}

bool cpu_sampler_stop(struct cpu_sampler *sampler) {
    int64_t process_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID) - sampler->process_start_ns;
    thread_table_unobserve(sampler->table, &sampler->observer);

    // Threads that came and went unseen, and the last moments of all that ended.
    int64_t unseen = (process_ns - sampler->covered_ns) / sampler->options.interval_ns;
    if (unseen > 0)
        sampler->consumer.missed(sampler->consumer.argument, 0, CPU_MISS_UNSAMPLED,
                                 (uint32_t)unseen);
    return sample_signal_remove(&sampler->client);
}

void cpu_sampler_destroy(struct cpu_sampler *sampler) {
    pages_release(sampler, sizeof *sampler);
}
