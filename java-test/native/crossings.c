#include <jni.h>

#include "work.h"

static FRAME jlong call_up1(JNIEnv *env, jclass class, jlong rounds) {
    static jmethodID method;
    if (!method)
        method = (*env)->GetStaticMethodID(env, class, "up1", "(J)J");
    jlong result = (*env)->CallStaticLongMethod(env, class, method, rounds);
    return (*env)->ExceptionCheck(env) ? 0 : result;
}

static FRAME jlong call_up2(JNIEnv *env, jclass class, jlong rounds) {
    static jmethodID method;
    if (!method)
        method = (*env)->GetStaticMethodID(env, class, "up2", "(J)J");
    jlong result = (*env)->CallStaticLongMethodA(env, class, method, &(jvalue){.j = rounds});
    return (*env)->ExceptionCheck(env) ? 0 : result;
}

static FRAME jlong burn(jlong rounds) {
    return (jlong)spin(rounds);
}

JNIEXPORT jlong JNICALL Java_Crossings_first(JNIEnv *env, jclass class, jlong rounds) {
    return call_up1(env, class, rounds);
}

JNIEXPORT jlong JNICALL Java_Crossings_second(JNIEnv *env, jclass class, jlong rounds) {
    return call_up2(env, class, rounds);
}

JNIEXPORT jlong JNICALL Java_Crossings_third(JNIEnv *env, jclass class, jlong rounds) {
    return burn(rounds);
}
