// A C++ server that embeds a JVM. The arguments are the JVM's options. It prints "ready", and works
// until its input ends: each round burns CPU in C++ and in Java, keeps a megabyte, frees three, and
// contends for a lock.
#include <jni.h>
#include <poll.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <thread>
#include <vector>

#include "java-test/native/work.h"

namespace engine {
std::mutex catalog_lock;
std::atomic<bool> is_ending;
void *volatile last_block;

FRAME void scan_rows() {
    spin_for(30000000);
}

FRAME void call_java(JNIEnv *env) {
    static jclass type = env->FindClass("Engine");
    static jmethodID method = env->GetStaticMethodID(type, "evaluate", "(J)V");
    for (int64_t start = thread_cpu_ns(); thread_cpu_ns() - start < 30000000;)
        env->CallStaticVoidMethod(type, method, jlong{100000});
}

FRAME void cache_page() {
    last_block = malloc(1 << 20);
}

FRAME void sort_buffer() {
    last_block = malloc(3 << 20);
    free(last_block);
}

FRAME void read_catalog() {
    std::lock_guard<std::mutex> held(catalog_lock);
}

FRAME void vacuum() {
    while (!is_ending) {
        catalog_lock.lock();
        usleep(30000);
        catalog_lock.unlock();
        usleep(2000);
    }
}

FRAME void run_query(JNIEnv *env) {
    scan_rows();
    call_java(env);
    cache_page();
    sort_buffer();
    read_catalog();
}
} // namespace engine

int main(int argc, char **argv) {
    std::vector<JavaVMOption> options;
    for (int i = 1; i < argc; i++)
        options.push_back({argv[i], nullptr});
    JavaVMInitArgs arguments = {JNI_VERSION_1_8, argc - 1, options.data(), JNI_FALSE};
    JavaVM *vm;
    JNIEnv *env;
    if (JNI_CreateJavaVM(&vm, reinterpret_cast<void **>(&env), &arguments) != JNI_OK)
        return 1;
    std::thread other(engine::vacuum);
    puts("ready");
    fflush(stdout);
    pollfd input = {STDIN_FILENO, POLLIN, 0};
    for (int round = 0; round < 5 || poll(&input, 1, 0) == 0; round++)
        engine::run_query(env);
    engine::is_ending = true;
    other.join();
    return 0;
}
