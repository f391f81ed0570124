// A C++ program that loads a JVM privately, and calls Machinery.main from its first thread and from
// another. The arguments are libjvm.so and the JVM's options.
#include <dlfcn.h>
#include <jni.h>

#include <cstdio>
#include <thread>
#include <vector>

#include "../native/work.h"

namespace engine {
FRAME bool query(JNIEnv *env) {
    jclass type = env->FindClass("Machinery");
    jobjectArray words =
        env->NewObjectArray(2, env->FindClass("java/lang/String"), env->NewStringUTF("upcalls"));
    env->SetObjectArrayElement(words, 1, env->NewStringUTF("40"));
    jvalue argument;
    argument.l = words;
    env->CallStaticVoidMethodA(type, env->GetStaticMethodID(type, "main", "([Ljava/lang/String;)V"),
                               &argument);
    return !env->ExceptionCheck();
}

FRAME void serve(JavaVM *vm, bool *succeeded) {
    void *env;
    vm->AttachCurrentThread(&env, nullptr);
    *succeeded = query(static_cast<JNIEnv *>(env));
    vm->DetachCurrentThread();
}
} // namespace engine

int main(int count, char **arguments) {
    void *library = dlopen(arguments[1], RTLD_NOW | RTLD_LOCAL);
    if (!library) {
        std::fprintf(stderr, "%s\n", dlerror());
        return 1;
    }
    std::vector<JavaVMOption> options;
    for (int i = 2; i < count; i++)
        options.push_back({arguments[i], nullptr});
    JavaVMInitArgs setup = {JNI_VERSION_1_8, count - 2, options.data(), JNI_FALSE};
    auto create = reinterpret_cast<decltype(&JNI_CreateJavaVM)>(dlsym(library, "JNI_CreateJavaVM"));
    JavaVM *vm;
    void *env;
    if (create(&vm, &env, &setup) != JNI_OK || !engine::query(static_cast<JNIEnv *>(env)))
        return 1;
    bool succeeded = false;
    std::thread(engine::serve, vm, &succeeded).join();
    return vm->DestroyJavaVM() == JNI_OK && succeeded ? 0 : 1;
}
