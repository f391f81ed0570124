// The cases of NativeMemory.
#include <fcntl.h>
#include <jni.h>
#include <malloc.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <new>
#include <string>

#include "paired.h"

constexpr size_t MIB = 1 << 20;
constexpr size_t BLOCK = 1024;
constexpr size_t FAMILY_BYTES = 48 * MIB;
constexpr int READ_WRITE = PROT_READ | PROT_WRITE;
constexpr int ANONYMOUS = MAP_PRIVATE | MAP_ANONYMOUS;

// Keeps the compiler from seeing through an allocation.
template <typename T> INLINE T opaque(T value) {
    __asm__ volatile("" : "+r"(value) : : "memory");
    return value;
}

static void check(bool condition, const char *what) {
    if (!condition) {
        printf("FAILED: %s\n", what);
        exit(1);
    }
}

struct alignas(128) Aligned {
    char bytes[BLOCK];
};

// As C libraries keep their allocator.
static void *(*volatile allocate_by_pointer)(size_t) = malloc;
static void (*volatile free_by_pointer)(void *) = free;
static char text[BLOCK];

INLINE void *from_posix_memalign() {
    void *block = nullptr;
    check(posix_memalign(&block, 64, BLOCK) == 0, "posix_memalign");
    return block;
}

// Each allocates FAMILY_BYTES in small blocks, and keeps none.
// clang-format off
#define FAMILIES(X) \
    X(by_malloc, free(opaque(malloc(BLOCK)))) \
    X(by_calloc, free(opaque(calloc(4, BLOCK / 4)))) \
    X(by_realloc, free(opaque(realloc(opaque(malloc(BLOCK / 4)), BLOCK / 4 * 3)))) \
    X(by_reallocarray, free(opaque(reallocarray(nullptr, 4, BLOCK / 4)))) \
    X(by_memalign, free(opaque(memalign(64, BLOCK)))) \
    X(by_aligned_alloc, free(opaque(aligned_alloc(64, BLOCK)))) \
    X(by_posix_memalign, free(opaque(from_posix_memalign()))) \
    X(by_strdup, free_by_pointer(opaque(strdup(opaque(text))))) \
    X(by_pointer, free(allocate_by_pointer(BLOCK))) \
    X(by_new, operator delete(opaque(operator new(BLOCK)))) \
    X(by_new_array, delete[] opaque(new (std::nothrow) char[BLOCK])) \
    X(by_aligned_new, delete opaque(new Aligned)) \
    X(by_string, opaque(std::string(BLOCK - 1, 'x').data()))
// clang-format on

#define X(name, step)                                                                              \
    FRAME static void name() {                                                                     \
        for (size_t i = 0; i < FAMILY_BYTES / BLOCK; i++)                                          \
            (step);                                                                                \
    }
FAMILIES(X)
#undef X

// The same bytes in blocks of this size.
#define BY_SIZE(size)                                                                              \
    FRAME static void by_size_##size() {                                                           \
        for (size_t i = 0; i < FAMILY_BYTES / (size); i++)                                         \
            free(opaque(malloc(size)));                                                            \
    }
BY_SIZE(24)
BY_SIZE(12288)
BY_SIZE(4194304)

FRAME static void families() {
    memset(text, 'x', sizeof text - 1);
#define X(name, step) name();
    FAMILIES(X)
#undef X
    by_size_24();
    by_size_12288();
    by_size_4194304();
}

INLINE char *map(size_t size, int protection, void *at = nullptr) {
    void *pages = mmap(at, size, protection, ANONYMOUS | (at ? MAP_FIXED : 0), -1, 0);
    check(pages != MAP_FAILED, "mmap");
    return static_cast<char *>(pages);
}

FRAME static void map_and_unmap() {
    munmap(map(8 * MIB, READ_WRITE), 8 * MIB);
}

FRAME static void unmap_in_part() {
    char *pages = map(16 * MIB, READ_WRITE);
    munmap(pages, MIB);
    munmap(pages + 4 * MIB, 2 * MIB);
    munmap(pages + 13 * MIB, 3 * MIB);
    check(munmap(pages + 2 * MIB + 1, MIB) == -1 && errno == EINVAL, "a crooked munmap");
}

FRAME static void reserve_and_protect() {
    char *pages = map(1024 * MIB, PROT_NONE);
    mprotect(pages, 3 * MIB, READ_WRITE);
    mprotect(pages, 5 * MIB, READ_WRITE);
    mprotect(pages, MIB, PROT_NONE);
    mprotect(pages, MIB, READ_WRITE);
}

FRAME static void reserve_and_map_over() {
    char *pages = map(1024 * MIB, PROT_NONE);
    map(7 * MIB, READ_WRITE, pages);
    map(3 * MIB, PROT_NONE, pages + MIB);
}

FRAME static void remap() {
    void *pages = mremap(map(2 * MIB, READ_WRITE), 2 * MIB, 9 * MIB, MREMAP_MAYMOVE);
    check(pages != MAP_FAILED, "mremap");
    check(mremap(pages, 9 * MIB, size_t(1) << 55, 0) == MAP_FAILED, "a vast mremap");
}

FRAME static void map_file() {
    int fd = memfd_create("pages", 0);
    check(pwrite(fd, "x", 1, MIB) == 1, "pwrite");
    char *pages = static_cast<char *>(mmap(nullptr, MIB, PROT_NONE, MAP_SHARED, fd, MIB));
    check(mprotect(pages, MIB, PROT_READ) == 0 && *pages == 'x', "mmap's last arguments");
    check(mremap(pages, MIB, 2 * MIB, MREMAP_MAYMOVE) != MAP_FAILED, "mremap of a file");
    close(fd);
}

FRAME static void large_malloc() {
    opaque(malloc(96 * MIB));
}

FRAME static void failed_realloc() {
    void *block = malloc(6 * MIB);
    errno = 0;
    check(!realloc(opaque(block), opaque(size_t(1) << 62)) && errno == ENOMEM, "a vast realloc");
    check(!calloc(opaque(SIZE_MAX / 2), 4), "a vast calloc");
    try {
        opaque(operator new(opaque(size_t(1) << 62)));
        check(false, "a vast new");
    } catch (const std::bad_alloc &) {
        return;
    }
}

FRAME static void freed_in_child() {
    void *block = opaque(malloc(11 * MIB));
    pid_t child = fork();
    if (child == 0) {
        free(block);
        for (int i = 0; i < 20000; i++)
            munmap(map(MIB, READ_WRITE), MIB);
        _exit(0);
    }
    int status;
    check(waitpid(child, &status, 0) == child && status == 0, "the child");
}

// Whole megabytes, which are all sampled.
FRAME static void large() {
    map_and_unmap();
    unmap_in_part();
    reserve_and_protect();
    reserve_and_map_over();
    remap();
    map_file();
    large_malloc();
    failed_realloc();
    freed_in_child();
}

FRAME static void spike() {
    free(opaque(malloc(200 * MIB)));
}

FRAME static void below_the_mark() {
    for (int i = 0; i < 10; i++)
        free(opaque(malloc(100 * MIB)));
}

FRAME static void above_the_mark() {
    opaque(malloc(350 * MIB));
}

FRAME static void growth() {
    spike();
    below_the_mark();
    above_the_mark();
}

FRAME static void short_lived() {
    static void *recent[256];
    for (size_t i = 0; i < 400; i++) {
        free(recent[i * 7 % 256]);
        recent[i * 7 % 256] = opaque(malloc(16 + i % 32 * 16));
    }
}

FRAME static void planted_leak() {
    opaque(malloc(BLOCK));
}

// 32 MiB are lost among 3 GiB.
FRAME static void leak() {
    for (size_t i = 0; i < 32 * MIB / BLOCK; i++) {
        short_lived();
        planted_leak();
    }
}

UNHOOKED(malloc);
UNHOOKED(free);

FRAME static void imported_pairs(int count) {
    while (count-- > 0)
        free(opaque(malloc(64)));
}

FRAME static void unhooked_pairs(int count) {
    while (count-- > 0)
        unhooked_free(opaque(unhooked_malloc(64)));
}

static void loop() {
    BIND(malloc);
    BIND(free);
    time_pairs(imported_pairs, unhooked_pairs);
}

extern "C" JNIEXPORT void JNICALL Java_NativeMemory_run(JNIEnv *env, jclass, jstring argument) {
    static const struct {
        const char *name;
        void (*run)();
    } cases[] = {{"families", families},
                 {"large", large},
                 {"growth", growth},
                 {"leak", leak},
                 {"loop", loop}};
    const char *name = env->GetStringUTFChars(argument, nullptr);
    for (const auto &one : cases)
        if (strcmp(one.name, name) == 0)
            one.run();
    env->ReleaseStringUTFChars(argument, name);
    fflush(stdout);
}
