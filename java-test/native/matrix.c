// The native side of Matrix: loads a library in one of several ways, and calls into it.
#include <dlfcn.h>
#include <fcntl.h>
#include <jni.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "work.h"

static void *open_from_memory(const char *path) {
    int file = open(path, O_RDONLY);
    int memory = memfd_create(strrchr(path, '/') + 1, 0);
    sendfile(memory, file, NULL, INT_MAX);
    char name[64];
    snprintf(name, sizeof name, "/proc/self/fd/%d", memory);
    void *library = dlopen(name, RTLD_NOW);
    close(memory);
    close(file);
    return library;
}

// A call through a pointer passes by any patched import.
static void *open_unseen_and_delete(const char *path) {
    void *library = ((__typeof__(&dlopen))dlsym(RTLD_DEFAULT, "dlopen"))(path, RTLD_NOW);
    unlink(path);
    return library;
}

JNIEXPORT jlong JNICALL Java_Matrix_open(JNIEnv *env, jclass type, jstring file, jchar way) {
    const char *path = (*env)->GetStringUTFChars(env, file, NULL);
    void *library = way == 'm'   ? open_from_memory(path)
                    : way == 'u' ? open_unseen_and_delete(path)
                                 : dlopen(path, RTLD_NOW);
    (*env)->ReleaseStringUTFChars(env, file, path);
    if (!library)
        (*env)->ThrowNew(env, (*env)->FindClass(env, "java/lang/Error"), dlerror());
    return (jlong)library;
}

JNIEXPORT jlong JNICALL Java_Matrix_find(JNIEnv *env, jclass type, jlong library, jstring symbol) {
    const char *name = (*env)->GetStringUTFChars(env, symbol, NULL);
    void *function = dlsym((void *)library, name);
    (*env)->ReleaseStringUTFChars(env, symbol, name);
    return (jlong)function;
}

JNIEXPORT void JNICALL Java_Matrix_call(JNIEnv *env, jclass type, jlong function, jlong rounds,
                                        jlong ns) {
    // A stall of the machine is charged to the thread, and must not use up all of its time.
    for (int64_t spent = 0; spent < ns;) {
        int64_t start = thread_cpu_ns();
        for (int64_t done = 0; done < 1000000; done += rounds)
            ((int64_t(*)(int64_t))function)(rounds);
        int64_t turn = thread_cpu_ns() - start;
        spent += turn < ns / 3 ? turn : ns / 3;
    }
}

JNIEXPORT void JNICALL Java_Matrix_close(JNIEnv *env, jclass type, jlong library) {
    dlclose((void *)library);
}
