#include <dlfcn.h>
#include <jni.h>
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
    void *handle = dlopen(path, RTLD_NOW);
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

// NOLINTNEXTLINE(misc-no-recursion)
static FRAME int64_t descend(int depth, int64_t ns) {
    return depth == 0 ? spin_for(ns) : descend(depth - 1, ns) + 1;
}

JNIEXPORT jlong JNICALL Java_Names_recurse(JNIEnv *env, jclass type, jint depth, jlong ns) {
    return descend(depth, ns);
}
}
