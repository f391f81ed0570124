#include <dlfcn.h>
#include <jni.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/wait.h>
#include <unistd.h>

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

JNIEXPORT jboolean JNICALL Java_Stress_churnProcess(JNIEnv *env, jclass class,
                                                    jboolean runs_program) {
    pid_t child = fork();
    if (child == 0 && runs_program)
        execl("/bin/sh", "sh", "-c", "exit 7", NULL);
    if (child == 0)
        _exit(7);
    int status;
    return waitpid(child, &status, 0) == child && WIFEXITED(status) && WEXITSTATUS(status) == 7;
}
