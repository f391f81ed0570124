#include "agent/hotspot/jvm.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>

#include "agent/hotspot/code_cache.h"
#include "agent/hotspot/method_ids.h"
#include "agent/hotspot/method_table.h"
#include "native/base/pages.h"

enum {
    METHOD_TABLE_SIZE = 64 << 20,
    METHOD_TABLE_BUCKETS = 1 << 15
};

// JVMTI callbacks take no argument of ours.
static struct {
    struct hotspot vm;
    struct jvm_listener listener;
    atomic_bool makes_ids;
    atomic_bool is_resting;
    pthread_mutex_t stubs_lock;
    jfieldID _Atomic thread_id_field;
    jfieldID _Atomic thread_address_field;
} jvm = {.stubs_lock = PTHREAD_MUTEX_INITIALIZER};

static void set_event(jvmtiEnv *jvmti, jvmtiEvent event, bool enabled) {
    (*jvmti)->SetEventNotificationMode(jvmti, enabled ? JVMTI_ENABLE : JVMTI_DISABLE, event, NULL);
}

static void name_thread(jvmtiEnv *jvmti, JNIEnv *env, jthread thread, pid_t tid) {
    jvmtiThreadInfo info;
    jfieldID id_field = jvm.thread_id_field;
    if (jvm.is_resting || !id_field ||
        (*jvmti)->GetThreadInfo(jvmti, thread, &info) != JVMTI_ERROR_NONE)
        return;
    if (info.name)
        jvm.listener.thread_named(tid, info.name, (*env)->GetLongField(env, thread, id_field));
    (*jvmti)->Deallocate(jvmti, (unsigned char *)info.name);
    (*env)->DeleteLocalRef(env, info.thread_group);
    (*env)->DeleteLocalRef(env, info.context_class_loader);
}

// For threads that started before JVMTI told of threads, and for those that were renamed.
static void name_all_threads(jvmtiEnv *jvmti, JNIEnv *env) {
    const struct layout *layout = &jvm.vm.layout;
    jint count;
    jthread *threads;
    if (!jvm.vm.is_recognised || !jvm.thread_address_field ||
        (*jvmti)->GetAllThreads(jvmti, &count, &threads) != JVMTI_ERROR_NONE)
        return;
    (*env)->EnsureLocalCapacity(env, count + 16);
    for (jint i = 0; i < count; i++) {
        // The thread may end meanwhile. Its address is cleared before its memory is freed.
        uintptr_t thread =
            (uintptr_t)(*env)->GetLongField(env, threads[i], jvm.thread_address_field);
        pid_t tid =
            thread ? guard_int(guard_word(thread + layout->thread_os_thread) + layout->os_thread_id)
                   : 0;
        if (tid > 0 && (*env)->GetLongField(env, threads[i], jvm.thread_address_field))
            name_thread(jvmti, env, threads[i], tid);
        (*env)->DeleteLocalRef(env, threads[i]);
    }
    (*jvmti)->Deallocate(jvmti, (unsigned char *)threads);
}

static jfieldID find_thread_field(JNIEnv *env, const char *name) {
    jclass class = (*env)->FindClass(env, "java/lang/Thread");
    jfieldID field = class ? (*env)->GetFieldID(env, class, name, "J") : NULL;
    (*env)->ExceptionClear(env);
    return field;
}

static void JNICALL on_class_prepare(jvmtiEnv *jvmti, JNIEnv *env, jthread thread, jclass class) {
    if (jvm.is_resting || !method_ids_make(&jvm.vm, jvmti, class))
        set_event(jvmti, JVMTI_EVENT_CLASS_PREPARE, false);
}

static void make_ids_for_loaded_classes(jvmtiEnv *jvmti, JNIEnv *env) {
    jint count;
    jclass *classes;
    if ((*jvmti)->GetLoadedClasses(jvmti, &count, &classes) != JVMTI_ERROR_NONE)
        return;
    (*env)->EnsureLocalCapacity(env, count + 16); // or -Xcheck:jni warns
    for (jint i = 0; i < count; i++) {
        method_ids_make(&jvm.vm, jvmti, classes[i]);
        (*env)->DeleteLocalRef(env, classes[i]);
    }
    (*jvmti)->Deallocate(jvmti, (unsigned char *)classes);
}

static void JNICALL on_thread_start(jvmtiEnv *jvmti, JNIEnv *env, jthread thread) {
    hotspot_announced_env = env;
    name_thread(jvmti, env, thread, (pid_t)syscall(SYS_gettid));
}

static void JNICALL on_thread_end(jvmtiEnv *jvmti, JNIEnv *env, jthread thread) {
    hotspot_announced_env = NULL;
    name_thread(jvmti, env, thread, (pid_t)syscall(SYS_gettid));
}

static void JNICALL on_vm_init(jvmtiEnv *jvmti, JNIEnv *env, jthread thread) {
    if (jvm.makes_ids)
        make_ids_for_loaded_classes(jvmti, env);
    jvm.thread_id_field = find_thread_field(env, "tid");
    jvm.thread_address_field = find_thread_field(env, "eetop");
    on_thread_start(jvmti, env, thread);

    bool outer = guard_begin(NULL);
    uintptr_t own = hotspot_current_thread(&jvm.vm);
    if (own) {
        jvm.vm.env_functions = (uintptr_t)*env;
        jvm.vm.env_offset = (intptr_t)((uintptr_t)env - own);
    }
    guard_end(outer);
    name_all_threads(jvmti, env);
}

static void JNICALL on_vm_death(jvmtiEnv *jvmti, JNIEnv *env) {
    name_all_threads(jvmti, env);
    jvm.listener.dying();
}

// Only the JVM's permanent routines are kept. Other generated code has a blob, and a name, each.
static void JNICALL on_dynamic_code(jvmtiEnv *jvmti, const char *name, const void *address,
                                    jint length) {
    struct hotspot *vm = &jvm.vm;
    struct code_cache cache;
    struct blob blob;
    SCOPED_LOCK(&jvm.stubs_lock);
    bool outer = guard_begin(NULL);
    code_cache_read(&cache, &vm->layout);
    if (vm->stub_count < ARRAY_LEN(vm->stubs) &&
        code_cache_find_blob(&cache, &vm->layout, (uintptr_t)address, &blob) &&
        strncmp((const char *)blob.name, "StubRoutines", 12) == 0 &&
        strcmp((const char *)blob.name, name) != 0) {
        vm->stubs[vm->stub_count] =
            (struct named_stub){(uintptr_t)address, (uintptr_t)address + (uintptr_t)length,
                                method_table_intern_stub(vm->methods, (uintptr_t)name)};
        vm->stub_count++;
    }
    guard_end(outer);
}

// AsyncGetCallTrace works only while ClassLoad is on. CompiledMethodLoad makes the compilers record
// debug data between safepoints.
static void JNICALL on_class_load(jvmtiEnv *jvmti, JNIEnv *env, jthread thread, jclass class) {}
static void JNICALL on_compiled_method(jvmtiEnv *jvmti, jmethodID method, jint size,
                                       const void *address, jint map_length,
                                       const jvmtiAddrLocationMap *map, const void *info) {}

static void read_property(jvmtiEnv *jvmti, const char *name, char *value, size_t size) {
    char *text = NULL;
    (*jvmti)->GetSystemProperty(jvmti, name, &text);
    snprintf(value, size, "%s", text ? text : "");
    (*jvmti)->Deallocate(jvmti, (unsigned char *)text);
}

// Since 9, JVMTI's major version is Java's. Before, it is 1.
static int java_version(jvmtiEnv *jvmti) {
    jint version = 0;
    (*jvmti)->GetVersionNumber(jvmti, &version);
    return MAX((version & JVMTI_VERSION_MASK_MAJOR) >> JVMTI_VERSION_SHIFT_MAJOR, 8);
}

static void inspect_library(jvmtiEnv *jvmti, struct jvm_info *info) {
    // A host that embeds the JVM may have loaded it privately, so find it by one of its addresses.
    Dl_info place;
    void *library = dladdr((void *)(*jvmti)->GetVersionNumber, &place)
                        ? dlopen(place.dli_fname, RTLD_LAZY | RTLD_NOLOAD)
                        : NULL;
    struct vm_structs structs;
    if (library)
        jvm.vm.async_get_call_trace = dlsym(library, "AsyncGetCallTrace");
    if (library && vm_structs_init(&structs, library))
        jvm.vm.is_recognised =
            layout_init(&jvm.vm.layout, &structs, java_version(jvmti), &info->unrecognised);
    else
        error_set(&info->unrecognised, "it has no HotSpot structure tables");
    dlerror();
}

static void adapt_to_flags(struct jvm_info *info) {
    bool is_default;
    // This is what enabling CompiledMethodLoad does, without the cost of the events.
    bool *debug = layout_find_flag(&jvm.vm.layout, "DebugNonSafepoints", &is_default);
    if (debug && is_default)
        *debug = true;
    // -Xcheck:jni reports a handler over the JVM's own, on the application's stdout.
    const bool *checks_jni = layout_find_flag(&jvm.vm.layout, "CheckJNICalls", &is_default);
    if (checks_jni && *checks_jni)
        info->guard_policy = GUARD_KERNEL_READS;
}

static bool enable_events(jvmtiEnv *jvmti, struct error *error) {
    bool recognised = jvm.vm.is_recognised;
    jvmtiCapabilities capabilities = {.can_get_line_numbers = !recognised,
                                      .can_generate_compiled_method_load_events = !recognised};
    jvmtiEventCallbacks callbacks = {
        .VMInit = on_vm_init,
        .VMDeath = on_vm_death,
        .ThreadStart = on_thread_start,
        .ThreadEnd = on_thread_end,
        .ClassLoad = on_class_load,
        .ClassPrepare = on_class_prepare,
        .CompiledMethodLoad = on_compiled_method,
        .DynamicCodeGenerated = on_dynamic_code,
    };
    jvmtiError result = (*jvmti)->AddCapabilities(jvmti, &capabilities);
    if (result == JVMTI_ERROR_NONE)
        result = (*jvmti)->SetEventCallbacks(jvmti, &callbacks, sizeof callbacks);
    if (result != JVMTI_ERROR_NONE)
        return error_set(error, "the JVM refused the agent's JVMTI set-up with error %d", result);
    set_event(jvmti, JVMTI_EVENT_VM_INIT, true);
    set_event(jvmti, JVMTI_EVENT_VM_DEATH, true);
    set_event(jvmti, JVMTI_EVENT_THREAD_START, true);
    set_event(jvmti, JVMTI_EVENT_THREAD_END, true);
    set_event(jvmti, JVMTI_EVENT_CLASS_LOAD, jvm.makes_ids);
    set_event(jvmti, JVMTI_EVENT_CLASS_PREPARE, jvm.makes_ids);
    set_event(jvmti,
              recognised ? JVMTI_EVENT_DYNAMIC_CODE_GENERATED : JVMTI_EVENT_COMPILED_METHOD_LOAD,
              true);
    return true;
}

bool jvm_connect(JavaVM *java_vm, struct jvm_listener listener, bool wants_asgct,
                 struct jvm_info *info, struct error *error) {
    jvmtiEnv *jvmti;
    if ((*java_vm)->GetEnv(java_vm, (void **)&jvmti, JVMTI_VERSION_1_0) != JNI_OK)
        return error_set(error, "this JVM has no JVMTI");
    void *methods = pages_reserve(METHOD_TABLE_SIZE);
    if (!methods)
        return error_set(error, "out of memory for the method table");
    jvm.vm.methods = record_table_init(methods, METHOD_TABLE_SIZE, METHOD_TABLE_BUCKETS);
    jvm.listener = listener;

    *info = (struct jvm_info){.vm = &jvm.vm, .guard_policy = GUARD_OVER_HANDLER};
    read_property(jvmti, "java.vm.name", info->name, sizeof info->name);
    read_property(jvmti, "java.vm.version", info->version, sizeof info->version);
    read_property(jvmti, "sun.java.command", info->command, sizeof info->command);
    inspect_library(jvmti, info);
    if (jvm.vm.is_recognised)
        adapt_to_flags(info);
    jvm.makes_ids = wants_asgct || !jvm.vm.is_recognised;
    return enable_events(jvmti, error);
}

void jvm_rest(void) {
    jvm.is_resting = true;
}
