// A program with no JVM, for `straddle run`. The first argument is the case.
#include <fcntl.h>
#include <semaphore.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <thread>

#include "java-test/native/work.h"

enum {
    BURN_NS = 200000000
};

void *volatile last_block;

FRAME void touch_pages() {
    const size_t size = 32 << 20;
    for (int64_t start = thread_cpu_ns(); thread_cpu_ns() - start < 3 * int64_t{BURN_NS};) {
        auto *bytes = static_cast<volatile char *>(
            mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
        for (size_t at = 0; at < size; at += 4096)
            bytes[at] = 1;
        munmap(const_cast<char *>(bytes), size);
    }
}

// NOLINTNEXTLINE(misc-no-recursion)
FRAME int descend(int depth) {
    if (depth == 0)
        touch_pages();
    return depth == 0 ? 0 : descend(depth - 1) + 1;
}

#define BURNER(name)                                                                               \
    FRAME void name() {                                                                            \
        spin_for(BURN_NS);                                                                         \
        last_block = malloc(8 << 20);                                                              \
    }
BURNER(in_parent)
BURNER(before_exit)
BURNER(before_kill)
BURNER(after_exec)
BURNER(in_grandchild)
BURNER(on_thread)

template <typename Work> pid_t start_child(Work work) {
    pid_t pid = fork();
    if (pid == 0) {
        work();
        _exit(0);
    }
    return pid;
}

// Returns the number of children that it finds.
FRAME int have_children(const char *self) {
    in_parent();
    start_child(before_exit);
    start_child([] {
        before_kill();
        raise(SIGKILL);
    });
    start_child([self] { execl(self, self, "execed", nullptr); });
    start_child([] { waitpid(start_child(in_grandchild), nullptr, 0); });
    int count = 0;
    while (waitpid(-1, nullptr, __WALL) > 0)
        count++;
    return count;
}

FRAME void fork_beside_a_thread() {
    std::thread other(on_thread);
    waitpid(start_child(before_exit), nullptr, 0);
    other.join();
}

FRAME void wait_for_other(sem_t *turn) {
    sem_wait(turn);
}

FRAME void wake_other(sem_t *turn) {
    usleep(5000);
    sem_post(turn);
}

FRAME void share_a_semaphore() {
    auto *turn = static_cast<sem_t *>(
        mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
    sem_init(turn, 1, 0);
    pid_t waiter = start_child([turn] {
        for (int i = 0; i < 100; i++)
            wait_for_other(turn);
    });
    for (int i = 0; i < 100; i++)
        wake_other(turn);
    waitpid(waiter, nullptr, 0);
}

static void ignore(int signo) {}

// Prints the descriptor that the child gets first.
FRAME void become_a_daemon() {
    close(STDIN_FILENO);
    waitpid(start_child([] {
                dprintf(STDOUT_FILENO, "%d\n", open("/dev/null", O_RDONLY));
                for (int fd = 3; fd < 1100; fd++)
                    close(fd);
                before_exit();
            }),
            nullptr, 0);
}

FRAME void outlast_many_threads() {
    for (int i = 0; i < 66000; i++)
        std::thread([] {}).join();
    std::thread(on_thread).join();
}

// Prints whether the read was interrupted.
FRAME void interrupt_a_read() {
    struct sigaction action = {};
    action.sa_handler = ignore;
    sigaction(SIGURG, &action, nullptr);
    int ends[2];
    std::atomic<bool> is_done{pipe(ends) != 0};
    std::thread other([&is_done, reader = pthread_self()] {
        for (; !is_done; usleep(10000))
            pthread_kill(reader, SIGURG);
    });
    char byte;
    printf("%d\n", read(ends[0], &byte, 1) < 0 && errno == EINTR);
    is_done = true;
    other.join();
}

// Prints what a program could notice of us.
FRAME void look_around() {
    struct sigaction fault;
    struct stat tasks;
    in_parent();
    sigaction(SIGSEGV, nullptr, &fault);
    stat("/proc/self/task", &tasks);
    printf("%d %d %zu\n", fault.sa_handler == SIG_DFL, signal(SIGURG, ignore) == SIG_DFL,
           tasks.st_nlink - 2);
    before_exit();
}

int main(int argc, char **argv) {
    std::string which = argv[1];
    if (which == "deep")
        printf("%d\n", descend(5000));
    else if (which == "children")
        printf("%d\n", have_children(argv[0]));
    else if (which == "execed")
        after_exec();
    else if (which == "threaded")
        fork_beside_a_thread();
    else if (which == "daemon")
        become_a_daemon();
    else if (which == "threads")
        outlast_many_threads();
    else if (which == "read")
        interrupt_a_read();
    else if (which == "semaphore")
        share_a_semaphore();
    else
        look_around();
    return 0;
}
