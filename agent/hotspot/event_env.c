#include "agent/hotspot/event_env.h"

#include <string.h>

bool event_env_open(jvmtiEnv **jvmti, JavaVM *java_vm, const struct event_env_handler *handlers,
                    struct error *error) {
    if (*jvmti)
        return true;
    jvmtiEnv *made;
    if ((*java_vm)->GetEnv(java_vm, (void **)&made, JVMTI_VERSION_1_0) != JNI_OK)
        return error_set(error, "the JVM gives no further JVMTI environment");
    // jvmtiEventCallbacks has a slot for each number. A JVM ignores those past its last.
    void *callbacks[EVENT_ENV_SAMPLED_ALLOCATION - JVMTI_MIN_EVENT_TYPE_VAL + 1] = {0};
    for (; handlers->event; handlers++)
        callbacks[handlers->event - JVMTI_MIN_EVENT_TYPE_VAL] = handlers->callback;
    jvmtiError result =
        (*made)->SetEventCallbacks(made, (jvmtiEventCallbacks *)callbacks, sizeof callbacks);
    if (result != JVMTI_ERROR_NONE) {
        (*made)->DisposeEnvironment(made);
        return error_set(error, "the JVM refused the JVMTI callbacks with error %d", result);
    }
    *jvmti = made;
    return true;
}

bool event_env_allow(jvmtiEnv *jvmti, enum event_env_capability capability, bool is_allowed) {
    jvmtiCapabilities set = {0};
    ((uint8_t *)&set)[capability / 8] = 1 << capability % 8;
    return (is_allowed ? (*jvmti)->AddCapabilities(jvmti, &set)
                       : (*jvmti)->RelinquishCapabilities(jvmti, &set)) == JVMTI_ERROR_NONE;
}

void event_env_enable(jvmtiEnv *jvmti, int event, bool is_enabled) {
    (*jvmti)->SetEventNotificationMode(jvmti, is_enabled ? JVMTI_ENABLE : JVMTI_DISABLE,
                                       (jvmtiEvent)event, NULL);
}

static void release(jvmtiEnv *jvmti, void *memory) {
    (*jvmti)->Deallocate(jvmti, memory);
}

bool event_env_extend(jvmtiEnv *jvmti, const char *name, void *callback) {
    jint count;
    jvmtiExtensionEventInfo *events;
    if ((*jvmti)->GetExtensionEvents(jvmti, &count, &events) != JVMTI_ERROR_NONE)
        return false;
    bool is_set = false;
    for (jvmtiExtensionEventInfo *event = events; event < events + count; event++) {
        if (strcmp(event->id, name) == 0) {
            is_set = (*jvmti)->SetExtensionEventCallback(jvmti, event->extension_event_index,
                                                         callback) == JVMTI_ERROR_NONE;
            event_env_enable(jvmti, event->extension_event_index, callback);
        }
        for (jint i = 0; i < event->param_count; i++)
            release(jvmti, event->params[i].name);
        release(jvmti, event->params);
        release(jvmti, event->short_description);
        release(jvmti, event->id);
    }
    release(jvmti, events);
    return is_set;
}

bool event_env_set_sampling_interval(jvmtiEnv *jvmti, jint bytes) {
    enum {
        POSITION = 156 // of SetHeapSamplingInterval, counted from 1
    };
    jvmtiError(JNICALL * set)(jvmtiEnv *, jint) = ((void *const *)*jvmti)[POSITION - 1];
    return set && set(jvmti, bytes) == JVMTI_ERROR_NONE;
}

// Since 9, JVMTI's major version is Java's. Before, it is 1.
int event_env_java_version(jvmtiEnv *jvmti) {
    jint version = 0;
    (*jvmti)->GetVersionNumber(jvmti, &version);
    return MAX((version & JVMTI_VERSION_MASK_MAJOR) >> JVMTI_VERSION_SHIFT_MAJOR, 8);
}
