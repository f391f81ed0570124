// A program with no JVM. Each line of its input is a request, and it answers with the nanoseconds
// that the request measured. With arguments, those are the requests, and it exits with status 7.
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "java-test/native/work.h"

enum {
    QUERY_NS = 100000000,
    NAP_US = 20000
};

#define BURNER(name)                                                                               \
    FRAME int64_t name(void) {                                                                     \
        return spin_for(QUERY_NS);                                                                 \
    }
BURNER(query)
BURNER(on_thread)
BURNER(in_child)
BURNER(after_exec)
BURNER(in_library)

static int64_t now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

// NOLINTNEXTLINE(misc-no-recursion)
FRAME int64_t descend(int depth) {
    volatile char frame[256];
    frame[0] = 0;
    return (depth ? descend(depth - 1) : query()) + frame[0];
}

FRAME int64_t nap(void) {
    int64_t start = now_ns();
    usleep(NAP_US);
    return now_ns() - start;
}

FRAME int64_t take_naps(void) {
    int64_t total = 0;
    for (int i = 0; i < 10; i++)
        total += nap();
    return total;
}

// The first instructions of the two ways to release differ in what they do to the stack.
FRAME void acquire(long lock) {
    __asm__ volatile("" : : "r"(lock));
}

FRAME void release(long lock) {
    __asm__ volatile("" : : "r"(lock));
}

FRAME int release_and_yield(long lock) {
    return usleep(0) + (int)lock;
}

FRAME void *release_elsewhere(void *unused) {
    release(0xa0);
    return NULL;
}

// 0xa0 is held for three naps and 0xb0 for two. They overlap, and neither is inside the other.
FRAME int64_t hold_locks(void) {
    pthread_t other;
    int64_t start = now_ns();
    acquire(0xa0);
    pthread_create(&other, NULL, release_elsewhere, NULL);
    pthread_join(other, NULL);
    nap();
    nap();
    acquire(0xb0);
    nap();
    release(0xa0);
    nap();
    release_and_yield(0xb0);
    release(0xc0);
    acquire(0xd0);
    return now_ns() - start;
}

static void *run_thread(void *unused) {
    pthread_setname_np(pthread_self(), "worker");
    on_thread();
    return NULL;
}

static int64_t use_a_thread(void) {
    pthread_t thread;
    return pthread_create(&thread, NULL, run_thread, NULL) || pthread_join(thread, NULL);
}

FRAME int64_t have_a_child(void) {
    pid_t child = fork();
    if (child == 0) {
        in_child();
        execl("/proc/self/exe", "server", "execed", NULL);
        _exit(1);
    }
    return waitpid(child, NULL, 0);
}

// Both nap at once, with the same stack pointer. The child first gives its probes time to come.
FRAME int64_t nap_in_two(void) {
    pid_t child = fork();
    in_child();
    int64_t total = take_naps();
    if (child == 0)
        _exit(0);
    waitpid(child, NULL, 0);
    return total;
}

static int64_t start_again(void) {
    return execl("/proc/self/exe", "server", "naps", NULL);
}

static int64_t use_a_library(void) {
#ifdef CAN_LOAD
    void *library = dlopen("./libserver.so", RTLD_NOW);
    return ((int64_t(*)(void))dlsym(library, "in_library"))();
#else
    return 0;
#endif
}

FRAME int64_t serve(const char *request) {
    static const struct {
        const char *name;
        int64_t (*function)(void);
    } requests[] = {{"query", query},        {"thread", use_a_thread},   {"child", have_a_child},
                    {"execed", after_exec},  {"library", use_a_library}, {"naps", take_naps},
                    {"become", start_again}, {"twins", nap_in_two},      {"locks", hold_locks}};
    for (size_t i = 0; i < sizeof requests / sizeof *requests; i++)
        if (strcmp(request, requests[i].name) == 0)
            return requests[i].function();
    return strcmp(request, "deep") == 0 ? descend(1000) : 0;
}

FRAME char *await_request(char *line, int size) {
    return fgets(line, size, stdin);
}

int main(int argc, char **argv) {
    char line[32];
    for (int i = 1; i < argc; i++)
        serve(argv[i]);
    while (argc == 1 && await_request(line, sizeof line)) {
        line[strcspn(line, "\n")] = '\0';
        printf("%lld\n", (long long)serve(line));
        fflush(stdout);
    }
    return argc > 1 ? 7 : 0;
}
