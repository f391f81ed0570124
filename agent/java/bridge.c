// The small library that each class loader with the jar loads for itself. The JVM gives a library
// to one class loader only, so the agent is loaded from here, once for the process.
#include <dlfcn.h>
#include <jni.h>
#include <stddef.h>

// `path` ends in a zero, or is null for the agent that is loaded already. Returns null, or why not.
JNIEXPORT jstring JNICALL Java_straddle_Library_bind(JNIEnv *env, jclass self, jbyteArray path,
                                                     jclass target) {
    jbyte *bytes = path ? (*env)->GetByteArrayElements(env, path, NULL) : NULL;
    if (path && !bytes)
        return NULL;
    void *library = bytes ? dlopen((const char *)bytes, RTLD_NOW)
                          : dlopen("libstraddle.so", RTLD_NOW | RTLD_NOLOAD);
    void (*bind)(JNIEnv *, jclass) = library ? dlsym(library, "straddle_bind_natives") : NULL;
    const char *cause = dlerror();
    jstring failure = bind ? NULL : (*env)->NewStringUTF(env, cause ? cause : "it is not loaded");
    if (bytes)
        (*env)->ReleaseByteArrayElements(env, path, bytes, JNI_ABORT);
    if (bind)
        bind(env, target);
    return failure;
}
