#include "agent/hotspot/java_calls.h"

#include <dlfcn.h>
#include <stdarg.h>
#include <string.h>

#include "agent/hotspot/layout.h"
#include "native/base/guard.h"

bool java_string_read(JNIEnv *env, jstring string, struct buffer *out) {
    jstring charset = (*env)->NewStringUTF(env, "UTF-8");
    jbyteArray bytes = java_call(env, string, "getBytes", "(Ljava/lang/String;)[B", charset);
    if (!bytes)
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
    jstring charset = (*env)->ExceptionCheck(env) ? NULL : (*env)->NewStringUTF(env, "UTF-8");
    jbyteArray bytes = charset ? java_bytes_new(env, text, size) : NULL;
    return java_call_static(env, "java/lang/String", "<init>", "([BLjava/lang/String;)V", bytes,
                            charset);
}

void java_throw(JNIEnv *env, const char *class_name, const char *message) {
    jthrowable exception = java_call_static(env, class_name, "<init>", "(Ljava/lang/String;)V",
                                            java_string_new(env, message, strlen(message)));
    if (exception)
        (*env)->Throw(env, exception);
}

bool java_catch(JNIEnv *env, struct buffer *description) {
    jthrowable exception = (*env)->ExceptionOccurred(env);
    if (!exception)
        return false;
    (*env)->ExceptionClear(env);
    jstring text = java_call(env, exception, "toString", "()Ljava/lang/String;");
    if (!text || !java_string_read(env, text, description))
        buffer_add_text(description, "an exception");
    (*env)->ExceptionClear(env);
    return true;
}

jobject java_call(JNIEnv *env, jobject object, const char *name, const char *signature, ...) {
    if ((*env)->ExceptionCheck(env) || !object)
        return NULL;
    jclass class = (*env)->GetObjectClass(env, object);
    jmethodID method = (*env)->GetMethodID(env, class, name, signature);
    (*env)->DeleteLocalRef(env, class);
    jobject result = NULL;
    va_list arguments;
    va_start(arguments, signature);
    if (method && strstr(signature, ")V"))
        (*env)->CallVoidMethodV(env, object, method, arguments);
    else if (method && strstr(signature, ")Z"))
        (*env)->CallBooleanMethodV(env, object, method, arguments);
    else if (method)
        result = (*env)->CallObjectMethodV(env, object, method, arguments);
    va_end(arguments);
    return (*env)->ExceptionCheck(env) ? NULL : result;
}

jobject java_call_static(JNIEnv *env, const char *class_name, const char *name,
                         const char *signature, ...) {
    jclass class = (*env)->ExceptionCheck(env) ? NULL : (*env)->FindClass(env, class_name);
    if (!class)
        return NULL;
    bool makes = strcmp(name, "<init>") == 0;
    jmethodID method = makes ? (*env)->GetMethodID(env, class, name, signature)
                             : (*env)->GetStaticMethodID(env, class, name, signature);
    va_list arguments;
    va_start(arguments, signature);
    jobject result = !method ? NULL
                     : makes ? (*env)->NewObjectV(env, class, method, arguments)
                             : (*env)->CallStaticObjectMethodV(env, class, method, arguments);
    va_end(arguments);
    return (*env)->ExceptionCheck(env) ? NULL : result;
}

void java_class_name(jvmtiEnv *jvmti, jclass class, char *name, size_t size) {
    static const char *const primitives[] = {"Zboolean", "Bbyte", "Cchar",  "Sshort",
                                             "Iint",     "Jlong", "Ffloat", "Ddouble"};
    char *signature = NULL;
    name[0] = '\0';
    if ((*jvmti)->GetClassSignature(jvmti, class, &signature, NULL) != JVMTI_ERROR_NONE)
        return;
    size_t dimensions = strspn(signature, "[");
    const char *element = signature + dimensions;
    const char *text = element + 1;
    for (size_t i = 0; i < ARRAY_LEN(primitives); i++)
        if (*element == primitives[i][0])
            text = primitives[i] + 1;
    // A hidden class's signature has a dot where its name has a slash.
    size_t at = 0;
    for (; *text && *text != ';' && at + 1 < size; text++)
        name[at++] = *text == '/' ? '.' : *text == '.' ? '/' : *text;
    for (; dimensions > 0 && at + 2 < size; dimensions--, at += 2)
        memcpy(name + at, (char[]){'[', ']'}, 2);
    name[at] = '\0';
    (*jvmti)->Deallocate(jvmti, (unsigned char *)signature);
}

bool java_vm_struct(const char *name, intptr_t *value) {
    void *library = dlopen("libjvm.so", RTLD_LAZY | RTLD_NOLOAD);
    struct vm_structs structs;
    bool is_found =
        library && vm_structs_init(&structs, library) && vm_structs_find(&structs, name, value);
    dlerror();
    return is_found;
}

// Found once.
static intptr_t os_thread_offset = LAYOUT_ABSENT;
static intptr_t thread_id_offset = LAYOUT_ABSENT;

static void find_thread_offsets(void) {
    if (java_vm_struct("JavaThread::_osthread", &os_thread_offset) ||
        java_vm_struct("Thread::_osthread", &os_thread_offset))
        java_vm_struct("OSThread::_thread_id", &thread_id_offset);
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
