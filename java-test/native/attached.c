// The native side of Attached.java.
#include <jni.h>
#include <malloc.h>
#include <pthread.h>
#include <semaphore.h>

#include "work.h"

static sem_t asked, answered;
static int64_t job_ns;

FRAME static int64_t hidden_burn(int64_t ns) {
    return ns > 0 ? spin_for(ns) : 0;
}

FRAME static void *native_loop(void *unused) {
    pthread_setname_np(pthread_self(), "only-native");
    for (;;) {
        if (sem_wait(&asked) != 0)
            continue;
        job_ns = hidden_burn(job_ns);
        sem_post(&answered);
    }
    return NULL;
}

JNIEXPORT jlong JNICALL Java_Attached_burn(JNIEnv *env, jclass class, jlong ns) {
    return hidden_burn(ns);
}

JNIEXPORT void JNICALL Java_Attached_startNativeThread(JNIEnv *env, jclass class) {
    pthread_t thread;
    sem_init(&asked, 0, 0);
    sem_init(&answered, 0, 0);
    pthread_create(&thread, NULL, native_loop, NULL);
}

JNIEXPORT jlong JNICALL Java_Attached_burnOnNativeThread(JNIEnv *env, jclass class, jlong ns) {
    job_ns = ns;
    sem_post(&asked);
    while (sem_wait(&answered) != 0) {
    }
    return job_ns;
}

JNIEXPORT jlong JNICALL Java_Attached_mallocBytes(JNIEnv *env, jclass class) {
    malloc_trim(0);
    struct mallinfo2 counts = mallinfo2();
    return (jlong)(counts.uordblks + counts.hblkhd);
}
