#include <jni.h>

#include "work.h"

static FRAME void call_back(JNIEnv *env, jobject task) {
    jmethodID run = (*env)->GetMethodID(env, (*env)->GetObjectClass(env, task), "run", "()V");
    (*env)->CallVoidMethod(env, task, run);
}

static FRAME void make_array(JNIEnv *env) {
    (*env)->DeleteLocalRef(env, (*env)->NewShortArray(env, 500));
}

static FRAME void take_monitor(JNIEnv *env, jobject lock) {
    (*env)->MonitorEnter(env, lock);
    (*env)->MonitorExit(env, lock);
}

JNIEXPORT void JNICALL Java_JavaEvents_cross(JNIEnv *env, jclass class, jobject task) {
    call_back(env, task);
}

JNIEXPORT void JNICALL Java_JavaEvents_allocateNatively(JNIEnv *env, jclass class, jint count) {
    while (count-- > 0)
        make_array(env);
}

JNIEXPORT void JNICALL Java_JavaEvents_lockNatively(JNIEnv *env, jclass class, jobject lock) {
    take_monitor(env, lock);
}
