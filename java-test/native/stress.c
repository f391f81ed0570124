#include <dlfcn.h>
#include <jni.h>
#include <stdbool.h>
#include <stdint.h>

JNIEXPORT jboolean JNICALL Java_Stress_churnLibrary(JNIEnv *env, jclass class, jstring library) {
    const int64_t ns = 200000;
    const char *path = (*env)->GetStringUTFChars(env, library, NULL);
    void *handle = dlopen(path, RTLD_LAZY);
    (*env)->ReleaseStringUTFChars(env, library, path);
    if (!handle)
        return false;
    int64_t (*run)(int, int64_t) = (int64_t(*)(int, int64_t))dlsym(handle, "plugin_run_threads");
    bool worked = run && run(2, ns) >= 2 * ns;
    return dlclose(handle) == 0 && worked;
}
