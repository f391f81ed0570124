#include <dlfcn.h>
#include <fcntl.h>
#include <inttypes.h>
#include <jni.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#include "work.h"

static void report(const char *function, int64_t ns) {
    dprintf(STDOUT_FILENO, "%s %" PRId64 "\n", function, ns);
}

static void run_thread(void *(*function)(void *), void *argument) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, function, argument) == 0)
        pthread_join(thread, NULL);
}

static FRAME int64_t three_parts(int64_t ns) {
    return spin_for(ns);
}

static FRAME int64_t one_part(int64_t ns) {
    return spin_for(ns);
}

JNIEXPORT void JNICALL Java_CpuTime_ratio(JNIEnv *env, jclass class, jlong ns) {
    enum {
        TURNS = 2
    };
    int64_t three = 0;
    int64_t one = 0;
    for (int turn = 0; turn < TURNS; turn++) {
        three += three_parts(3 * ns / TURNS);
        one += one_part(ns / TURNS);
    }
    report("three_parts", three);
    report("one_part", one);
}

static FRAME int64_t busy_in_kernel(int64_t ns) {
    static char bytes[1 << 18];
    int fd = open("/dev/urandom", O_RDONLY);
    int64_t start = thread_cpu_ns();
    while (thread_cpu_ns() - start < ns && read(fd, bytes, sizeof bytes) > 0) {
    }
    close(fd);
    return thread_cpu_ns() - start;
}

JNIEXPORT void JNICALL Java_CpuTime_systemCalls(JNIEnv *env, jclass class, jlong ns) {
    report("busy_in_kernel", busy_in_kernel(ns));
}

JNIEXPORT void JNICALL Java_CpuTime_lateThreads(JNIEnv *env, jclass class, jstring library,
                                                jlong ns) {
    const char *path = (*env)->GetStringUTFChars(env, library, NULL);
    int64_t (*run)(int, int64_t) =
        (int64_t(*)(int, int64_t))dlsym(dlopen(path, RTLD_LAZY), "plugin_run_threads");
    report("burn_in_a", run(2, ns / 2));
    (*env)->ReleaseStringUTFChars(env, library, path);
}

struct attachment {
    JavaVM *vm;
    int64_t ns;
};

static FRAME int64_t before_attach(int64_t ns) {
    return spin_for(ns);
}

static FRAME void *attaching_thread(void *argument) {
    struct attachment *attachment = argument;
    report("before_attach", before_attach(attachment->ns));
    JNIEnv *env;
    JavaVMAttachArgs arguments = {JNI_VERSION_1_6, "attached later", NULL};
    (*attachment->vm)->AttachCurrentThread(attachment->vm, (void **)&env, &arguments);
    jclass class = (*env)->FindClass(env, "CpuTime");
    (*env)->CallStaticVoidMethod(
        env, class, (*env)->GetStaticMethodID(env, class, "attached", "(J)V"), attachment->ns);
    (*attachment->vm)->DetachCurrentThread(attachment->vm);
    return NULL;
}

JNIEXPORT void JNICALL Java_CpuTime_attachLater(JNIEnv *env, jclass class, jlong ns) {
    struct attachment attachment = {.ns = ns};
    (*env)->GetJavaVM(env, &attachment.vm);
    run_thread(attaching_thread, &attachment);
}

JNIEXPORT void JNICALL Java_CpuTime_burn(JNIEnv *env, jclass class, jlong ns) {
    report("Java_CpuTime_burn", spin_for(ns));
}

static _Atomic int64_t short_total_ns;

static FRAME void *short_thread(void *ns) {
    short_total_ns += spin_for((int64_t)ns);
    return NULL;
}

JNIEXPORT void JNICALL Java_CpuTime_shortThreads(JNIEnv *env, jclass class, jint count, jlong ns) {
    for (int started = 0; started < count; started += 2) {
        pthread_t other;
        if (pthread_create(&other, NULL, short_thread, (void *)ns) != 0)
            break;
        run_thread(short_thread, (void *)ns);
        pthread_join(other, NULL);
    }
    report("short_thread", short_total_ns);
}

static void *blocked_thread(void *ns) {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    int64_t spent = spin_for((int64_t)ns / 2);
    pthread_sigmask(SIG_UNBLOCK, &all, NULL);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    report("[signal blocked]", spent + spin_for((int64_t)ns / 2));
    return NULL;
}

JNIEXPORT void JNICALL Java_CpuTime_blockedThread(JNIEnv *env, jclass class, jlong ns) {
    run_thread(blocked_thread, (void *)ns);
}
