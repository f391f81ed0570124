#include "agent/hotspot/java_calls.h"

#include <dlfcn.h>
#include <string.h>

#include "agent/hotspot/layout.h"
#include "native/base/guard.h"

static jmethodID find_method(JNIEnv *env, jclass class, const char *name, const char *signature) {
    return class ? (*env)->GetMethodID(env, class, name, signature) : NULL;
}

bool java_string_read(JNIEnv *env, jstring string, struct buffer *out) {
    jclass class = (*env)->GetObjectClass(env, string);
    jmethodID get_bytes = find_method(env, class, "getBytes", "(Ljava/lang/String;)[B");
    jstring charset = get_bytes ? (*env)->NewStringUTF(env, "UTF-8") : NULL;
    jbyteArray bytes = charset ? (*env)->CallObjectMethod(env, string, get_bytes, charset) : NULL;
    if ((*env)->ExceptionCheck(env))
        return false;
    jbyte piece[512];
    for (jsize at = 0, end = (*env)->GetArrayLength(env, bytes), size; at < end; at += size) {
        size = MIN(end - at, (jsize)sizeof piece);
        (*env)->GetByteArrayRegion(env, bytes, at, size, piece);
        buffer_add(out, piece, (size_t)size);
    }
    if (out->failed)
        java_throw(env, "java/lang/OutOfMemoryError", "no native memory for a string");
    return !out->failed;
}

jbyteArray java_bytes_new(JNIEnv *env, const char *data, size_t size) {
    // The JVM refuses the longest length with its usual error.
    jbyteArray bytes = (*env)->NewByteArray(env, (jsize)MIN(size, (size_t)INT32_MAX));
    if (bytes && size > 0)
        (*env)->SetByteArrayRegion(env, bytes, 0, (jsize)size, (const jbyte *)data);
    return (*env)->ExceptionCheck(env) ? NULL : bytes;
}

jstring java_string_new(JNIEnv *env, const char *text, size_t size) {
    jclass class = (*env)->FindClass(env, "java/lang/String");
    jmethodID make = find_method(env, class, "<init>", "([BLjava/lang/String;)V");
    jstring charset = make ? (*env)->NewStringUTF(env, "UTF-8") : NULL;
    jbyteArray bytes = charset ? java_bytes_new(env, text, size) : NULL;
    return bytes ? (*env)->NewObject(env, class, make, bytes, charset) : NULL;
}

void java_throw(JNIEnv *env, const char *class_name, const char *message) {
    jclass class = (*env)->FindClass(env, class_name);
    jmethodID make = find_method(env, class, "<init>", "(Ljava/lang/String;)V");
    jstring text = make ? java_string_new(env, message, strlen(message)) : NULL;
    jthrowable exception = text ? (*env)->NewObject(env, class, make, text) : NULL;
    if (exception)
        (*env)->Throw(env, exception);
}

bool java_catch(JNIEnv *env, struct buffer *description) {
    jthrowable exception = (*env)->ExceptionOccurred(env);
    if (!exception)
        return false;
    (*env)->ExceptionClear(env);
    jmethodID describe = find_method(env, (*env)->GetObjectClass(env, exception), "toString",
                                     "()Ljava/lang/String;");
    jstring text = describe ? (*env)->CallObjectMethod(env, exception, describe) : NULL;
    if ((*env)->ExceptionCheck(env) || !text || !java_string_read(env, text, description))
        buffer_add_text(description, "an exception");
    (*env)->ExceptionClear(env);
    return true;
}

// These are read apart from the walker's layout, so that they work where that is not recognised.
static intptr_t os_thread_offset = LAYOUT_ABSENT;
static intptr_t thread_id_offset = LAYOUT_ABSENT;

static void find_thread_offsets(void) {
    void *library = dlopen("libjvm.so", RTLD_LAZY | RTLD_NOLOAD);
    struct vm_structs structs;
    if (library && vm_structs_init(&structs, library) &&
        (vm_structs_find(&structs, "JavaThread::_osthread", &os_thread_offset) ||
         vm_structs_find(&structs, "Thread::_osthread", &os_thread_offset)))
        vm_structs_find(&structs, "OSThread::_thread_id", &thread_id_offset);
    dlerror();
}

pid_t java_thread_id(JNIEnv *env, jthread thread) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_thread_offsets);
    jclass class = (*env)->FindClass(env, "java/lang/Thread");
    jfieldID field = class ? (*env)->GetFieldID(env, class, "eetop", "J") : NULL;
    (*env)->ExceptionClear(env);
    uintptr_t address = field ? (uintptr_t)(*env)->GetLongField(env, thread, field) : 0;
    if (!address || !layout_has(thread_id_offset))
        return 0;
    pid_t tid = guard_int(guard_word(address + os_thread_offset) + thread_id_offset);
    // The thread may end meanwhile. Its address is cleared before its memory is freed.
    return (*env)->GetLongField(env, thread, field) ? tid : 0;
}

static bool is_loading_call(jvmtiEnv *jvmti, JNIEnv *env, jmethodID method) {
    jclass class = NULL;
    char *class_name = NULL;
    char *name = NULL;
    (*jvmti)->GetMethodName(jvmti, method, &name, NULL, NULL);
    if ((*jvmti)->GetMethodDeclaringClass(jvmti, method, &class) == JVMTI_ERROR_NONE)
        (*jvmti)->GetClassSignature(jvmti, class, &class_name, NULL);
    bool is_loading = name && class_name &&
                      (strcmp(name, "load") == 0 || strcmp(name, "loadLibrary") == 0) &&
                      (strcmp(class_name, "Ljava/lang/System;") == 0 ||
                       strcmp(class_name, "Ljava/lang/Runtime;") == 0);
    (*jvmti)->Deallocate(jvmti, (unsigned char *)name);
    (*jvmti)->Deallocate(jvmti, (unsigned char *)class_name);
    (*env)->DeleteLocalRef(env, class);
    return is_loading;
}

jclass java_library_loader(JNIEnv *env) {
    JavaVM *java_vm;
    jvmtiEnv *jvmti;
    if ((*env)->GetJavaVM(env, &java_vm) != JNI_OK ||
        (*java_vm)->GetEnv(java_vm, (void **)&jvmti, JVMTI_VERSION_1_0) != JNI_OK)
        return NULL;
    jvmtiFrameInfo frames[32];
    jint count = 0;
    jclass class = NULL;
    (*jvmti)->GetStackTrace(jvmti, NULL, 0, ARRAY_LEN(frames), frames, &count);
    for (jint i = 0; i + 1 < count && !class; i++)
        if (is_loading_call(jvmti, env, frames[i].method))
            (*jvmti)->GetMethodDeclaringClass(jvmti, frames[i + 1].method, &class);
    (*jvmti)->DisposeEnvironment(jvmti);
    return class;
}
