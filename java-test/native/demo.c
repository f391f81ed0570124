#include <jni.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <unistd.h>

#include "work.h"

struct comparator {
    JNIEnv *env;
    jobject demo;
    jmethodID method;
};

static int compare_in_java(const void *left, const void *right, void *argument) {
    struct comparator *comparator = argument;
    return (*comparator->env)
        ->CallIntMethod(comparator->env, comparator->demo, comparator->method, *(const jint *)left,
                        *(const jint *)right);
}

JNIEXPORT jintArray JNICALL Java_Demo_sort(JNIEnv *env, jobject demo, jint count) {
    struct comparator comparator = {
        env, demo, (*env)->GetMethodID(env, (*env)->GetObjectClass(env, demo), "compare", "(II)I")};
    jintArray result = (*env)->NewIntArray(env, count);
    jint *order = (*env)->GetIntArrayElements(env, result, NULL);
    for (jint i = 0; i < count; i++)
        order[i] = i;
    qsort_r(order, (size_t)count, sizeof *order, compare_in_java, &comparator);
    (*env)->ReleaseIntArrayElements(env, result, order, 0);
    return result;
}

static pthread_t worker;
static atomic_bool is_stopping;

static FRAME uint64_t checksum_block(void) {
    return spin(3000000);
}

static void *checksum_worker(void *unused) {
    pthread_setname_np(pthread_self(), "checksums");
    while (!is_stopping) {
        checksum_block();
        usleep(8000);
    }
    return NULL;
}

JNIEXPORT void JNICALL Java_Demo_startChecksums(JNIEnv *env, jclass class) {
    pthread_create(&worker, NULL, checksum_worker, NULL);
}

JNIEXPORT void JNICALL Java_Demo_stopChecksums(JNIEnv *env, jclass class) {
    is_stopping = true;
    pthread_join(worker, NULL);
}
