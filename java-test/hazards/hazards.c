// Hosts that a profiler could harm. Arguments: the case, the folder of the libraries of parts.c,
// libstraddle.so and its options. It ends with status 0 if all went as it does without a profiler.
#include <arpa/inet.h>
#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static char **arguments;
static void *profiler;
static volatile sig_atomic_t has_urgent_data;

static void check(bool is_well, const char *what) {
    if (!is_well) {
        fprintf(stderr, "failed: %s\n", what);
        _exit(1);
    }
}

static void command(const char *name, const char *options) {
    profiler = profiler ? profiler : dlopen(arguments[3], RTLD_NOW);
    check(profiler, "dlopen of the profiler");
    check(((int (*)(const char *))dlsym(profiler, name))(options) == 0, name);
}

static void start(void) {
    command("straddle_start", arguments[4]);
}

static void stop(void) {
    command("straddle_stop", "file=out.collapsed");
}

static const char *path_of(const char *part) {
    static char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/libhazard_%s.so", arguments[2], part);
    return path;
}

static void *load(const char *path, int flags) {
    void *library = dlopen(path, RTLD_LAZY | flags);
    check(library, path);
    return library;
}

static long call(void *library, const char *name) {
    return ((long (*)(long))dlsym(library, name))(10);
}

static void in_child(void (*function)(void)) {
    int status;
    pid_t child = fork();
    if (child == 0) {
        function();
        exit(0);
    }
    check(waitpid(child, &status, 0) == child && status == 0, "the child");
}

static void closed_provider(void) {
    start();
    void *provider = load(path_of("provider"), RTLD_GLOBAL);
    void *importer = load(path_of("importer"), 0);
    check(call(importer, "hazard_import") == 21, "the first call");
    dlclose(provider);
    check(call(importer, "hazard_import") == 21, "the call after dlclose");
    stop();
}

static void deep_after_start(void) {
    start();
    check(call(load(path_of("taker"), RTLD_DEEPBIND), "hazard_recycle"), "the allocator");
    stop();
}

static void deep_before_start(void) {
    void *taker = load(path_of("taker"), RTLD_DEEPBIND);
    start();
    check(call(taker, "hazard_recycle"), "the allocator");
    stop();
}

static void call_provider(void) {
    load(path_of("provider"), RTLD_GLOBAL);
    check(call(load(path_of("importer"), 0), "hazard_import") == 21, "the call");
}

static void new_match_in_child(void) {
    check(call(load(path_of("first"), 0), "hazard_version") == 1, "the call");
    in_child(call_provider);
}

static int count_probe_descriptors(void) {
    DIR *folder = opendir("/proc/self/fd");
    int count = 0;
    check(folder, "opendir");
    for (const struct dirent *entry; (entry = readdir(folder));) {
        char target[64] = "";
        if (readlinkat(dirfd(folder), entry->d_name, target, sizeof target - 1) > 0)
            count += strstr(target, "anon_inode:bpf") || strstr(target, "[perf_event]");
    }
    closedir(folder);
    return count;
}

static void expect_no_probes(void) {
    check(count_probe_descriptors() == 0, "the child has probes");
}

static void inherited_probes(void) {
    start();
    call_provider();
    check(count_probe_descriptors() > 0, "the parent has no probes");
    in_child(expect_no_probes);
    stop();
    in_child(expect_no_probes);
}

static void *call_with_signals_blocked(void *unused) {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    call_provider();
    return NULL;
}

static void on_urgent_data(int signo) {
    has_urgent_data = true;
}

static void send_urgent_data(void) {
    struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    int sender = socket(AF_INET, SOCK_STREAM, 0);
    check(listener >= 0 && sender >= 0, "socket");
    check(bind(listener, (struct sockaddr *)&address, size) == 0 && listen(listener, 1) == 0 &&
              getsockname(listener, (struct sockaddr *)&address, &size) == 0 &&
              connect(sender, (struct sockaddr *)&address, size) == 0,
          "the connection");
    int receiver = accept(listener, NULL, NULL);
    check(receiver >= 0 && fcntl(receiver, F_SETOWN, getpid()) == 0 &&
              send(sender, "!", 1, MSG_OOB) == 1,
          "send");
    usleep(50000);
    close(receiver);
    close(sender);
    close(listener);
}

static void urgent_data(void) {
    pthread_t thread;
    signal(SIGURG, on_urgent_data);
    start();
    pthread_create(&thread, NULL, call_with_signals_blocked, NULL);
    pthread_join(thread, NULL);
    stop();
    for (int left = 400; left > 0 && !has_urgent_data; left--) // the probes take a while to go
        send_urgent_data();
    check(has_urgent_data, "SIGURG");
}

static void run_version(int version) {
    int from = open(path_of(version == 1 ? "first" : "second"), O_RDONLY);
    int to = open("plugin.so", O_WRONLY | O_CREAT | O_TRUNC, 0755);
    check(from >= 0 && to >= 0 && sendfile(to, from, NULL, 1 << 20) > 0, "the copy");
    close(from);
    close(to);
    void *library = load("./plugin.so", 0);
    check(call(library, "hazard_version") == version, "the version");
    usleep(20000); // so that the file's next time is another
    dlclose(library);
}

static void overwritten(void) {
    start();
    for (int round = 0; round < 6; round++)
        run_version(1 + round % 2);
    stop();
    run_version(1);
}

// As PostgreSQL does: no thread of the host takes SIGURG, which is read from a descriptor.
static void signal_descriptor(void) {
    sigset_t urgent;
    sigemptyset(&urgent);
    sigaddset(&urgent, SIGURG);
    start();
    pthread_sigmask(SIG_BLOCK, &urgent, NULL);
    struct pollfd wait = {signalfd(-1, &urgent, 0), POLLIN};
    for (int i = 0; i < 10; i++) {
        usleep(10000);
        kill(getpid(), SIGURG);
        usleep(10000);
        struct signalfd_siginfo info;
        do
            check(poll(&wait, 1, 10000) == 1 && read(wait.fd, &info, sizeof info) > 0, "SIGURG");
        while (info.ssi_code != SI_USER);
        check(info.ssi_pid == (uint32_t)getpid(), "the sender");
    }
    stop();
}

// The kernel needs two attempts at a fault in the vDSO, whose pages this drops.
static void faults_in_vdso(void) {
    start();
    for (int i = 0; i < 100; i++) {
        madvise((void *)getauxval(AT_SYSINFO_EHDR), 4096, MADV_DONTNEED);
        clock_gettime(CLOCK_MONOTONIC, &(struct timespec){0});
    }
    stop();
}

static __attribute__((noinline)) void sleep_under_untouched_pages(void) {
    volatile char unused[1 << 20];
    unused[0] = 0;
    usleep(200 + (unsigned)unused[0]);
}

static __attribute__((noinline)) void sleeping_caller(void) {
    sleep_under_untouched_pages();
    __asm__ volatile("");
}

// By the time that the copy of the stack is walked, this frame has the other's place.
static __attribute__((noinline)) void later_caller(void) {
    usleep(30000);
    __asm__ volatile("");
}

static void untouched_stack(void) {
    start();
    for (int i = 0; i < 30; i++) { // a sleep that is over before it begins has no switch
        sleeping_caller();
        later_caller();
    }
    stop();
}

static void *sleep_below_program(void *unused) {
    for (int i = 0; i < 30; i++)
        usleep(1000);
    return NULL;
}

// A copy of this thread's stack runs on into other memory, and ends just short of the program.
static void stack_below_program(void) {
    size_t stack_size = 128 << 10;
    size_t size = stack_size + (64 << 10);
    Dl_info program;
    pthread_attr_t attributes;
    pthread_t thread;
    check(dladdr((void *)stack_below_program, &program), "dladdr");
    char *stack = (char *)program.dli_fbase - size;
    check(mmap(stack, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1,
               0) == stack,
          "mmap");
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, stack, stack_size);
    start();
    check(pthread_create(&thread, &attributes, sleep_below_program, NULL) == 0, "a thread");
    pthread_join(thread, NULL);
    stop();
}

static void unblock_all(void) {
    sigset_t signals;
    sigpending(&signals);
    check(sigismember(&signals, SIGURG), "a pending sample");
    sigemptyset(&signals);
    sigprocmask(SIG_SETMASK, &signals, NULL);
}

// The next program has no handler of ours when it meets the signal.
static void exec_with_pending_sample(void) {
    sigset_t signals;
    sigfillset(&signals);
    start();
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    do
        for (volatile int i = 0; i < 100000; i++)
            continue;
    while (sigpending(&signals) != 0 || !sigismember(&signals, SIGURG));
    check(execl(arguments[0], arguments[0], "unblock_all", "", NULL) == 0, "exec");
}

static void do_nothing(void) {}

// Each fork takes many intervals.
static void large_forks(void) {
    size_t size = 256 << 20;
    check(mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1,
               0) != MAP_FAILED,
          "mmap");
    start();
    for (int i = 0; i < 10; i++)
        in_child(do_nothing);
    stop();
}

static void *stay(void *barrier) {
    pthread_barrier_wait(barrier);
    pause();
    return NULL;
}

// What goes past the kernel's allowance for perf counts against the host's `ulimit -l`, as VmPin.
static void locked_memory(void) {
    static pthread_barrier_t barrier;
    unsigned count = 100 * (unsigned)sysconf(_SC_NPROCESSORS_ONLN);
    char status[8192] = "";
    pthread_barrier_init(&barrier, NULL, count + 1);
    start();
    for (unsigned i = 0; i < count; i++)
        check(pthread_create(&(pthread_t){0}, NULL, stay, &barrier) == 0, "a thread");
    pthread_barrier_wait(&barrier);
    check(read(open("/proc/self/status", O_RDONLY), status, sizeof status - 1) > 0, "the status");
    check(strtol(strstr(status, "VmPin:") + strlen("VmPin:"), NULL, 10) == 0, "locked memory");
    stop();
}

int main(int count, char **given) {
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {
        {"closed_provider", closed_provider},
        {"deep_after_start", deep_after_start},
        {"deep_before_start", deep_before_start},
        {"new_match_in_child", new_match_in_child},
        {"inherited_probes", inherited_probes},
        {"urgent_data", urgent_data},
        {"overwritten", overwritten},
        {"signal_descriptor", signal_descriptor},
        {"faults_in_vdso", faults_in_vdso},
        {"untouched_stack", untouched_stack},
        {"stack_below_program", stack_below_program},
        {"unblock_all", unblock_all},
        {"exec_with_pending_sample", exec_with_pending_sample},
        {"large_forks", large_forks},
        {"locked_memory", locked_memory},
    };
    arguments = given;
    for (size_t i = 0; count > 2 && i < sizeof cases / sizeof *cases; i++)
        if (strcmp(cases[i].name, arguments[1]) == 0) {
            cases[i].run();
            return 0;
        }
    return 2;
}
