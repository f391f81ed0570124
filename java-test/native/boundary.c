// The native side of Boundary.java.
#include <jni.h>
#include <pthread.h>

#include "work.h"

static JavaVM *java_vm;

JNIEXPORT jint JNICALL Java_Boundary_chatty(JNIEnv *env, jclass class, jint value) {
    return value + 1;
}

// Four copies of the whole array: a region, in and back, and in without going back.
JNIEXPORT void JNICALL Java_Boundary_copy(JNIEnv *env, jclass class, jintArray array) {
    static jint buffer[1 << 20];
    (*env)->GetIntArrayRegion(env, array, 0, (*env)->GetArrayLength(env, array), buffer);
    jint *elements = (*env)->GetIntArrayElements(env, array, NULL);
    elements[7]++;
    (*env)->ReleaseIntArrayElements(env, array, elements, 0);
    elements = (*env)->GetIntArrayElements(env, array, NULL);
    (*env)->ReleaseIntArrayElements(env, array, elements, JNI_ABORT);
}

// Three copies. JDK 8's -Xcheck:jni frees the elements at a commit, so this is apart.
JNIEXPORT void JNICALL Java_Boundary_commit(JNIEnv *env, jclass class, jlongArray array) {
    jlong *elements = (*env)->GetLongArrayElements(env, array, NULL);
    (*env)->ReleaseLongArrayElements(env, array, elements, JNI_COMMIT);
    (*env)->ReleaseLongArrayElements(env, array, elements, 0);
}

JNIEXPORT void JNICALL Java_Boundary_critical(JNIEnv *env, jclass class, jarray first,
                                              jarray second, jint ms) {
    void *outer = (*env)->GetPrimitiveArrayCritical(env, first, NULL);
    void *inner = (*env)->GetPrimitiveArrayCritical(env, second, NULL);
    (*env)->ReleasePrimitiveArrayCritical(env, second, inner, 0);
    spin_for(ms * INT64_C(1000000));
    (*env)->ReleasePrimitiveArrayCritical(env, first, outer, 0);
}

static jobject left_for_tidy;

JNIEXPORT void JNICALL Java_Boundary_leak(JNIEnv *env, jclass class, jobject object) {
    (*env)->NewGlobalRef(env, object);
    left_for_tidy = (*env)->NewGlobalRef(env, object);
}

JNIEXPORT void JNICALL Java_Boundary_tidy(JNIEnv *env, jclass class, jobject object) {
    (*env)->DeleteGlobalRef(env, left_for_tidy);
    (*env)->DeleteWeakGlobalRef(env, (*env)->NewWeakGlobalRef(env, object));
}

// For 7 letters that take 8 bytes: 8 + 8, 14 + 14, 4 and 3 bytes.
JNIEXPORT void JNICALL Java_Boundary_strings(JNIEnv *env, jclass class, jstring string) {
    const char *text = (*env)->GetStringUTFChars(env, string, NULL);
    (*env)->NewStringUTF(env, text);
    (*env)->ReleaseStringUTFChars(env, string, text);
    const jchar *letters = (*env)->GetStringChars(env, string, NULL);
    (*env)->NewString(env, letters, 7);
    (*env)->ReleaseStringChars(env, string, letters);
    jchar some[8];
    (*env)->GetStringRegion(env, string, 0, 2, some);
    (*env)->GetStringUTFRegion(env, string, 5, 2, (char *)some);
}

// The copy that fails does not count. The one back, with the exception pending, does.
JNIEXPORT void JNICALL Java_Boundary_fail(JNIEnv *env, jclass class, jbyteArray array) {
    jbyte buffer[100];
    jbyte *elements = (*env)->GetByteArrayElements(env, array, NULL);
    (*env)->GetByteArrayRegion(env, array, 0, sizeof buffer, buffer);
    (*env)->ReleaseByteArrayElements(env, array, elements, 0);
}

// Each upcall enters another native method. The copy after it must still count for this one.
JNIEXPORT jlong JNICALL Java_Boundary_callBack(JNIEnv *env, jobject self, jint times,
                                               jbyteArray array) {
    jclass class = (*env)->GetObjectClass(env, self);
    jlong sum = 0;
    for (int i = 0; i < times; i++) {
        jmethodID back = (*env)->GetMethodID(env, class, "back", "(ID)J");
        sum += i % 2 ? (*env)->CallLongMethod(env, self, back, 1, 3.5)
                     : (*env)->CallNonvirtualLongMethodA(env, self, class, back,
                                                         (jvalue[]){{.i = 1}, {.d = 3.5}});
        if ((*env)->ExceptionCheck(env))
            return -1;
        (*env)->SetByteArrayRegion(env, array, 0, 16, (jbyte[16]){0});
    }
    return sum;
}

static void *run_outside(void *unused) {
    JNIEnv *env;
    (*java_vm)->AttachCurrentThread(java_vm, (void **)&env, NULL);
    for (int i = 0; i < 3; i++)
        (*env)->NewWeakGlobalRef(env, (*env)->NewByteArray(env, 1));
    (*java_vm)->DetachCurrentThread(java_vm);
    return NULL;
}

JNIEXPORT void JNICALL Java_Boundary_outside(JNIEnv *env, jclass class) {
    pthread_t thread;
    pthread_create(&thread, NULL, run_outside, NULL);
    pthread_join(thread, NULL);
}

JNIEXPORT void JNICALL Java_Boundary_compute(JNIEnv *env, jclass class, jint ms) {
    spin_for(ms * INT64_C(1000000));
}

JNIEXPORT void JNICALL Java_Boundary_callJava(JNIEnv *env, jclass class, jint ms) {
    (*env)->CallStaticVoidMethod(env, class, (*env)->GetStaticMethodID(env, class, "burn", "(I)V"),
                                 ms);
}

JNIEXPORT jint JNICALL Java_Boundary_readField(JNIEnv *env, jobject self, jint ms) {
    jfieldID field = (*env)->GetFieldID(env, (*env)->GetObjectClass(env, self), "field", "I");
    for (int64_t end = thread_cpu_ns() + ms * INT64_C(1000000); thread_cpu_ns() < end;)
        for (int i = 0; i < 10000; i++)
            (*env)->SetIntField(env, self, field, (*env)->GetIntField(env, self, field));
    return (*env)->GetIntField(env, self, field);
}

// With arguments in both kinds of register and on the stack.
static jdouble registered(JNIEnv *env, jclass class, jint a, jdouble b, jlong c, jfloat d, jint e,
                          jint f, jint g, jint h) {
    return a + 1e1 * b + 1e2 * (double)c + 1e3 * d + 1e4 * e + 1e5 * f + 1e6 * g + 1e7 * h;
}

JNIEXPORT jint JNICALL JNI_OnLoad(JavaVM *vm, void *reserved) {
    JNIEnv *env;
    JNINativeMethod method = {"registered", "(IDJFIIII)D", (void *)registered};
    java_vm = vm;
    (*vm)->GetEnv(vm, (void **)&env, JNI_VERSION_1_6);
    (*env)->RegisterNatives(env, (*env)->FindClass(env, "Boundary"), &method, 1);
    return JNI_VERSION_1_6;
}
