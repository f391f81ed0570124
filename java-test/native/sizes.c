#include <dlfcn.h>
#include <jni.h>

#include "work.h"

// Four functions that call each other in a circle, with frames of different sizes.
#define LEVEL(name, next, words)                                                                   \
    static FRAME int64_t name(int depth, int64_t ns) {                                             \
        volatile int64_t locals[words] = {1};                                                      \
        return (depth == 0 ? spin_for(ns) : next(depth - 1, ns)) + locals[0];                      \
    }

static int64_t first(int depth, int64_t ns);
// NOLINTBEGIN(misc-no-recursion)
LEVEL(fourth, first, 1)
LEVEL(third, fourth, 4)
LEVEL(second, third, 9)
LEVEL(first, second, 2)
// NOLINTEND(misc-no-recursion)

JNIEXPORT void JNICALL Java_Sizes_descend(JNIEnv *env, jclass class, jint depth, jlong ns) {
    first(depth, ns);
}

JNIEXPORT void JNICALL Java_Sizes_runLibrary(JNIEnv *env, jclass class, jstring library, jlong ns) {
    const char *path = (*env)->GetStringUTFChars(env, library, NULL);
    ((int64_t(*)(int64_t))dlsym(dlopen(path, RTLD_LAZY), "plugin_run"))(ns);
    (*env)->ReleaseStringUTFChars(env, library, path);
}
