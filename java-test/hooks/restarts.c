// A host without a JVM that is not relocatable, binds lazily, and takes malloc's address.
//
//     restarts LIBRARY COUNT OPTIONS
//
// It starts and stops a recording COUNT times while threads allocate, map, lock and fork, and
// checks their work. In the last one it keeps 40 MiB through libc, and waits on a semaphore, during
// which it writes dump.collapsed. Then it writes out.collapsed.
#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "../../include/straddle.h"
#include "../native/asleep.h"
#include "../native/work.h"

enum {
    WORKERS = 3,
    MIB = 1 << 20
};

static __typeof__(straddle_start) *start, *stop, *dump;
static atomic_int is_done;
static atomic_long rounds;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static sem_t semaphore;
static long counted[3];
static unsigned char *blocks[64]; // under the mutex, so that threads free each other's

static void check(int condition, const char *what) {
    if (!condition) {
        printf("FAILED: %s\n", what);
        exit(1);
    }
}

static void use_memory(unsigned *seed) {
    void *(*volatile allocate)(size_t) = malloc;
    size_t at = (size_t)rand_r(seed) % 64;
    size_t size = 64 + (size_t)rand_r(seed) % 20000;
    unsigned char *block = memset(allocate(size), (int)at, 64);
    pthread_mutex_lock(&mutex);
    unsigned char *old = blocks[at];
    blocks[at] = block;
    counted[0]++;
    if (at == 0)
        pthread_cond_timedwait(&changed, &mutex, &(struct timespec){0});
    pthread_cond_signal(&changed);
    pthread_mutex_unlock(&mutex);
    old = old ? realloc(old, size) : NULL;
    check(!old || (old[0] == at && old[63] == at), "a block's content");
    free(old);
    if (at > 1)
        return;
    char *pages = mmap(NULL, MIB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    check(mprotect(pages, MIB, PROT_READ | PROT_WRITE) == 0, "mprotect");
    *pages = 1;
    pages = mremap(pages, MIB, 2 * MIB, MREMAP_MAYMOVE);
    check(*pages == 1 && munmap(pages, 2 * MIB) == 0, "a mapping");
}

static void *work(void *argument) {
    unsigned seed = (unsigned)gettid();
    for (; !is_done; rounds++) {
        use_memory(&seed);
        pthread_rwlock_wrlock(&rwlock);
        counted[1]++;
        pthread_rwlock_unlock(&rwlock);
        sem_wait(&semaphore);
        counted[2]++;
        if (rand_r(&seed) % 32 == 0)
            usleep(100);
        sem_post(&semaphore);
    }
    return NULL;
}

static void fork_once(void) {
    pid_t child = fork();
    if (child == 0) {
        void *volatile block = malloc(MIB);
        free(block);
        _exit(0);
    }
    int status;
    check(waitpid(child, &status, 0) == child && status == 0, "a child");
}

FRAME static void keep_through_libc(void) {
    static char text[MIB];
    memset(text, 'x', sizeof text - 1);
    for (int i = 0; i < 50; i++) {
        char *volatile copy = strdup(text);
        if (i < 10)
            free(copy);
    }
}

FRAME static void *wait_through_dump(void *tid) {
    *(atomic_int *)tid = gettid();
    sem_wait(&semaphore);
    return NULL;
}

static void last_recording(const char *options) {
    check(start(options) == STRADDLE_OK, "the last start");
    keep_through_libc();
    atomic_int tid = 0;
    pthread_t thread;
    sem_wait(&semaphore);
    pthread_create(&thread, NULL, wait_through_dump, &tid);
    await_sleep(&tid);
    usleep(100000);
    check(dump("total,file=dump.collapsed") == STRADDLE_OK, "dump");
    usleep(100000);
    sem_post(&semaphore);
    pthread_join(thread, NULL);
    check(stop("total,file=out.collapsed") == STRADDLE_OK, "the last stop");
}

int main(int count, char **arguments) {
    void *library = dlopen(arguments[1], RTLD_NOW);
    check(library != NULL, "dlopen");
    start = (__typeof__(start))dlsym(library, "straddle_start");
    stop = (__typeof__(stop))dlsym(library, "straddle_stop");
    dump = (__typeof__(dump))dlsym(library, "straddle_dump");
    // Its malloc is bound before the hooks come, and its free after.
    void *deep = dlopen("libdeep.so", RTLD_LAZY | RTLD_DEEPBIND);
    check(deep != NULL, "dlopen of libdeep.so");
    void *early = ((void *(*)(void))dlsym(deep, "deep_take"))();
    sem_init(&semaphore, 0, 1);
    pthread_t workers[WORKERS];
    for (int i = 0; i < WORKERS; i++)
        pthread_create(&workers[i], NULL, work, NULL);
    for (long left = strtol(arguments[2], NULL, 10); left > 0; left--) {
        check(start(arguments[3]) == STRADDLE_OK, "start");
        fork_once();
        for (long end = rounds + 200; rounds < end;)
            usleep(200);
        check(stop("file=each.collapsed") == STRADDLE_OK, "stop");
    }
    is_done = 1;
    for (int i = 0; i < WORKERS; i++)
        pthread_join(workers[i], NULL);
    check(counted[0] == rounds && counted[1] == rounds && counted[2] == rounds, "the counts");
    ((void (*)(void *))dlsym(deep, "deep_give_back"))(early);
    last_recording(arguments[3]);
    return 0;
}
