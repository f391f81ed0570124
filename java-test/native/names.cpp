#include <dlfcn.h>
#include <jni.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "work.h"

namespace store {
template <typename Key> struct Table {
    FRAME int64_t scan(const Key &ns, bool forward) const {
        return spin_for(ns);
    }
};

template <typename Key> FRAME int64_t query(Key ns) {
    return Table<Key>().scan(ns, true);
}
} // namespace store

extern "C" {

JNIEXPORT void JNICALL Java_Names_cpp(JNIEnv *env, jclass type, jlong ns) {
    store::query<long>(ns);
}

JNIEXPORT jlong JNICALL Java_Names_runPlugin(JNIEnv *env, jclass type, jstring library,
                                             jboolean remove, jlong ns) {
    const char *path = env->GetStringUTFChars(library, nullptr);
    // A call through a pointer passes by any patched import.
    auto open_unseen = reinterpret_cast<decltype(&dlopen)>(dlsym(RTLD_DEFAULT, "dlopen"));
    void *handle = getenv("OPEN_UNSEEN") ? open_unseen(path, RTLD_NOW) : dlopen(path, RTLD_NOW);
    if (remove)
        unlink(path);
    env->ReleaseStringUTFChars(library, path);
    if (!handle)
        return env->ThrowNew(env->FindClass("java/lang/Error"), dlerror());
    auto run = reinterpret_cast<int64_t (*)(int64_t)>(dlsym(handle, "plugin_run"));
    run(ns);
    dlclose(handle);
    return reinterpret_cast<jlong>(run);
}

// Some processors take no timer interrupt at a stub's one jump, so this has page faults there.
JNIEXPORT __attribute__((aligned(4096))) void JNICALL Java_Names_callImports(JNIEnv *env,
                                                                             jclass type,
                                                                             jlong ns) {
    uintptr_t stub;
    __asm__("lea pthread_testcancel@PLT(%%rip), %0" : "=r"(stub));
    for (int i = 0; i < 100; i++) {
        madvise(reinterpret_cast<void *>(stub & ~uintptr_t{4095}), 4096, MADV_DONTNEED);
        pthread_testcancel();
    }
}

// NOLINTNEXTLINE(misc-no-recursion)
static FRAME int64_t descend(int depth, int64_t ns) {
    return depth == 0 ? spin_for(ns) : descend(depth - 1, ns) + 1;
}

JNIEXPORT jlong JNICALL Java_Names_recurse(JNIEnv *env, jclass type, jint depth, jlong ns) {
    return descend(depth, ns);
}
}
