// The native side of `Traced`. Times are printed as `time NAME INSIDE OUTSIDE`: what the callee saw
// and what its caller saw, so the true time is between them.
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cwchar>
#include <dlfcn.h>
#include <jni.h>
#include <pthread.h>
#include <stdexcept>
#include <sys/wait.h>
#include <unistd.h>

#include "callee.h"

#define CHECK(condition)                                                                           \
    ((condition) ? (void)0 : (fprintf(stderr, "FAILED: %s\n", #condition), abort()))
#define NO_TAIL_CALL __asm__ volatile("")

#define TIMED(name, count, call)                                                                   \
    do {                                                                                           \
        int64_t inside = 0;                                                                        \
        int64_t start = now_ns();                                                                  \
        for (int i = 0; i < (count); i++)                                                          \
            inside += (call);                                                                      \
        printf("time %s %ld %ld\n", name, inside, now_ns() - start);                               \
        fflush(stdout);                                                                            \
        NO_TAIL_CALL;                                                                              \
    } while (0)

namespace engine {
template <int N> struct Stage {
    static FRAME int step(int value) {
        return value + N;
    }
};
} // namespace engine

extern "C" {

static FRAME void wait_long() {
    TIMED("wait_long", 5, lib_wait(30000));
}

static FRAME void wait_short() {
    TIMED("wait_short", 10, lib_wait(5000));
}

static FRAME void *wait_natively(void *unused) {
    TIMED("wait_natively", 4, lib_wait(10000));
    return nullptr;
}

static FRAME void throw_and_jump() {
    for (int round = 0; round < 40; round++) {
        try {
            CHECK(lib_throw(round) == round && round % 2 == 0);
        } catch (const std::runtime_error &) {
            CHECK(round % 2);
        }
    }
    for (volatile int round = 0; round < 40; round = round + 1) {
        jmp_buf target;
        if (setjmp(target) == 0)
            CHECK(lib_jump(round, target) == round && round % 2 == 0);
    }
}

__attribute__((target("avx"))) static FRAME void pass_vectors() {
    __m256d sum = lib_vector(__m256d{1, 2, 3, 4}, __m256d{10, 20, 30, 40});
    CHECK(sum[0] == 21 && sum[1] == 42 && sum[2] == 63 && sum[3] == 84);
}

static FRAME void pass_arguments() {
    Block block;
    for (int i = 0; i < 300; i++)
        block.words[i] = i;
    errno = 0;
    CHECK(lib_block(1, 2, 3, 4, 5, 6, 7, block, 0.0625L) == 140.5L + 8955050 && errno == EDOM);
    CHECK(lib_varying(11, 1., 2., 3., 4., 5., 6., 7., 8., 9., 10., 11.) == 506);
    Pair pair = lib_pair(7, 2);
    CHECK(pair.low == 9 && pair.high == 5);
    if (__builtin_cpu_supports("avx"))
        pass_vectors();
}

static FRAME void call_from_a_large_frame() {
    volatile char large[40000];
    large[0] = 1;
    CHECK(lib_pair(large[0], 1).low == 2);
}

static FRAME void call_with_signals_blocked() {
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    for (int i = 0; i < 30; i++)
        CHECK(lib_unmasked(i) == i + 1);
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

static FRAME void call_in_a_child() {
    pid_t child = fork();
    if (child == 0)
        _exit(lib_wait(0) >= 0 && lib_recurse(2) == 2 ? 7 : 1);
    int status;
    CHECK(waitpid(child, &status, 0) == child && WIFEXITED(status) && WEXITSTATUS(status) == 7);
}

// The loader chooses the code of wcslen, at the first call.
static FRAME void call_the_c_library() {
    const wchar_t *volatile text = L"four";
    for (int i = 0; i < 5; i++)
        CHECK(wcslen(text) == 4);
}

static FRAME void run_shapes() {
    CHECK(shape_tail_if_positive(0) == 0 && shape_switch(0) == 0);
    CHECK(shape_leaves_if_negative(-5, nullptr) == 5 && shape_loop_at_entry(20) == 0);
    CHECK(shape_cold(0) == 1 && shape_cold(1) == 2 && shape_with_data() == 0xc3c3c3c3);
    shape_empty();
    // The direct call comes by the same return, at the same depth, and is no call of the other.
    for (int round = 0; round < 6; round++) {
        try {
            shape_tail_to_thrower(round);
        } catch (const std::runtime_error &) {
            CHECK(round % 2);
        }
        shape_thrower(0);
    }
}

static FRAME void time_shapes() {
    TIMED("shape_tail", 3, shape_tail(3000));
    TIMED("shape_tail_by_plt", 3, shape_tail_by_plt(3000));
    TIMED("shape_tail_if_positive", 3, shape_tail_if_positive(3000));
    TIMED("shape_switch", 3, shape_switch(1));
    TIMED("shape_leaves_if_negative", 3, shape_leaves_if_negative(3000, sleeper));
    sleeper(0);
    NO_TAIL_CALL;
}

static FRAME int64_t hidden_wait(int64_t us) {
    int64_t result = sleeper(us);
    NO_TAIL_CALL;
    return result;
}

static FRAME jint registered_natively(JNIEnv *env, jclass owner, jint value) {
    return value + 1;
}

JNIEXPORT void JNICALL Java_Traced_waits(JNIEnv *env, jclass owner, jboolean is_long) {
    if (is_long)
        wait_long();
    else
        wait_short();
    NO_TAIL_CALL;
}

JNIEXPORT void JNICALL Java_Traced_once(JNIEnv *env, jclass owner) {
    pthread_t thread;
    CHECK(pthread_create(&thread, nullptr, wait_natively, nullptr) == 0);
    pthread_join(thread, nullptr);
    TIMED("hidden_wait", 3, hidden_wait(4000));
    for (int i = 0; i < 100; i++)
        lib_rarely_slow(i % 50 ? 0 : 150000);
    time_shapes();
    call_with_signals_blocked();
    call_from_a_large_frame();
    call_in_a_child();
    call_the_c_library();
    NO_TAIL_CALL;
}

JNIEXPORT void JNICALL Java_Traced_quick(JNIEnv *env, jclass owner) {
    throw_and_jump();
    pass_arguments();
    run_shapes();
    CHECK(lib_recurse(3) == 3);
    CHECK(engine::Stage<1>::step(1) == 2 && engine::Stage<2>::step(1) == 3);
}

JNIEXPORT jlong JNICALL Java_Traced_cost(JNIEnv *env, jclass owner, jint calls) {
    int64_t start = thread_cpu_ns();
    for (int i = 0; i < calls; i++)
        shape_cold(0);
    return thread_cpu_ns() - start;
}

JNIEXPORT jlong JNICALL Java_Traced_tail(JNIEnv *env, jclass owner, jlong us) {
    return lib_wait(us);
}

JNIEXPORT jdouble JNICALL Java_Traced_00024Inner_wide_1call(JNIEnv *env, jclass owner, jint a,
                                                            jlong b, jint c, jlong d, jint e,
                                                            jlong f, jint g, jdouble h, jdouble i,
                                                            jdouble j, jdouble k, jdouble l,
                                                            jdouble m, jdouble n, jdouble o,
                                                            jfloat p, jintArray q) {
    return (jdouble)(a + 2 * b + 3L * c + 4 * d + 5L * e + 6 * f + 7L * g) + 8 * h + 9 * i +
           10 * j + 11 * k + 12 * l + 13 * m + 14 * n + 15 * o + 16 * p +
           17 * env->GetArrayLength(q);
}

JNIEXPORT void JNICALL Java_Traced_plugin(JNIEnv *env, jclass owner, jstring path,
                                          jboolean remove) {
    const char *name = env->GetStringUTFChars(path, nullptr);
    void *library = dlopen(name, RTLD_LAZY);
    CHECK(library && (!remove || unlink(name) == 0));
    env->ReleaseStringUTFChars(path, name);
    CHECK(reinterpret_cast<int (*)(int)>(dlsym(library, "plugin_run"))(7) == 7);
    CHECK(dlclose(library) == 0);
}

JNIEXPORT jint JNICALL JNI_OnLoad(JavaVM *vm, void *reserved) {
    JNIEnv *env;
    vm->GetEnv(reinterpret_cast<void **>(&env), JNI_VERSION_1_6);
    JNINativeMethod method = {const_cast<char *>("registered"), const_cast<char *>("(I)I"),
                              reinterpret_cast<void *>(registered_natively)};
    env->RegisterNatives(env->FindClass("Traced"), &method, 1);
    return JNI_VERSION_1_6;
}
}
