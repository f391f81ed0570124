#include "agent/hotspot/native_binds.h"

#include <string.h>

#include "native/base/buffer.h"

// JVMTI callbacks take no argument of ours.
static const struct bind_listener *_Atomic current_listener;

// A word for each parameter, as if none went into a register.
static int32_t argument_bytes(const char *signature) {
    int32_t words = 2; // the JNIEnv, and the object or class
    for (const char *at = signature + 1; *at && *at != ')'; at++) {
        words += *at != '[';
        if (*at == 'L' && !(at = strchr(at, ';')))
            break;
    }
    return words * (int32_t)sizeof(void *);
}

static void JNICALL on_bind(jvmtiEnv *jvmti, JNIEnv *env, jthread thread, jmethodID method,
                            void *address, void **new_address) {
    const struct bind_listener *listener = current_listener;
    jclass class;
    // Methods have no names yet while the JVM binds its very first.
    if (!listener || !listener->is_interested() || !env ||
        (*jvmti)->GetMethodDeclaringClass(jvmti, method, &class) != JVMTI_ERROR_NONE)
        return;
    char *class_name = NULL;
    char *name = NULL;
    char *signature = NULL;
    if ((*jvmti)->GetClassSignature(jvmti, class, &class_name, NULL) == JVMTI_ERROR_NONE &&
        (*jvmti)->GetMethodName(jvmti, method, &name, &signature, NULL) == JVMTI_ERROR_NONE) {
        AUTO_BUFFER struct buffer full = {0};
        for (const char *at = class_name + 1; *at; at++) // `Lpackage/Class;`
            buffer_add_byte(&full, *at == '/' || *at == ';' ? '.' : *at);
        buffer_add_text(&full, name);
        // Another agent may have had its turn.
        *new_address = listener->bind(buffer_text(&full), *new_address ? *new_address : address,
                                      argument_bytes(signature));
    }
    (*jvmti)->Deallocate(jvmti, (unsigned char *)class_name);
    (*jvmti)->Deallocate(jvmti, (unsigned char *)name);
    (*jvmti)->Deallocate(jvmti, (unsigned char *)signature);
    (*env)->DeleteLocalRef(env, class);
}

struct subscription {
    JavaVM *java_vm;
    bool is_made;
};

static void subscribe(JNIEnv *env, void *argument) {
    struct subscription *subscription = argument;
    JavaVM *java_vm = subscription->java_vm;
    jvmtiEnv *jvmti;
    jvmtiCapabilities capabilities = {.can_generate_native_method_bind_events = 1};
    jvmtiEventCallbacks callbacks = {.NativeMethodBind = on_bind};
    if ((*java_vm)->GetEnv(java_vm, (void **)&jvmti, JVMTI_VERSION_1_0) != JNI_OK)
        return;
    subscription->is_made =
        (*jvmti)->AddCapabilities(jvmti, &capabilities) == JVMTI_ERROR_NONE &&
        (*jvmti)->SetEventCallbacks(jvmti, &callbacks, sizeof callbacks) == JVMTI_ERROR_NONE &&
        (*jvmti)->SetEventNotificationMode(jvmti, JVMTI_ENABLE, JVMTI_EVENT_NATIVE_METHOD_BIND,
                                           NULL) == JVMTI_ERROR_NONE;
    if (!subscription->is_made)
        (*jvmti)->DisposeEnvironment(jvmti);
}

bool native_binds_listen(const struct jvm_info *jvm, const struct bind_listener *listener) {
    struct subscription subscription = {jvm->java_vm};
    if (!current_listener && jvm_run(subscribe, &subscription) && subscription.is_made)
        current_listener = listener;
    return current_listener;
}
