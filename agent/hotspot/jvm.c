#include "agent/hotspot/jvm.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>

#include "agent/hotspot/code_cache.h"
#include "agent/hotspot/event_env.h"
#include "agent/hotspot/method_ids.h"
#include "agent/hotspot/method_table.h"
#include "native/base/key_peek.h"
#include "native/base/pages.h"

enum {
    METHOD_TABLE_SIZE = 64 << 20,
    METHOD_TABLE_BUCKETS = 1 << 15
};

// JVMTI callbacks take no argument of ours.
static struct {
    struct hotspot vm;
    JavaVM *java_vm;
    jvmtiEnv *jvmti;
    _Atomic enum {
        JVM_STARTING,
        JVM_RUNNING,
        JVM_ENDED
    } state;
    bool (*_Atomic watchers[4])(struct hotspot *, jvmtiEnv *, jclass);
    struct jvm_listener listener;
    _Atomic enum jvm_asgct asgct; // the most that any recording has needed
    bool has_slow_ids;
    atomic_bool is_resting;
    pthread_mutex_t stubs_lock;
    jfieldID _Atomic thread_id_field;
    jfieldID _Atomic thread_address_field;
} jvm = {.is_resting = true, .stubs_lock = PTHREAD_MUTEX_INITIALIZER};

static void set_event(jvmtiEnv *jvmti, jvmtiEvent event, bool enabled) {
    (*jvmti)->SetEventNotificationMode(jvmti, enabled ? JVMTI_ENABLE : JVMTI_DISABLE, event, NULL);
}

static void name_thread(jvmtiEnv *jvmti, JNIEnv *env, jthread thread, pid_t tid,
                        uintptr_t java_thread) {
    jvmtiThreadInfo info;
    jfieldID id_field = jvm.thread_id_field;
    if (jvm.is_resting || !id_field ||
        (*jvmti)->GetThreadInfo(jvmti, thread, &info) != JVMTI_ERROR_NONE)
        return;
    if (info.name)
        jvm.listener.thread_named(tid, info.name, (*env)->GetLongField(env, thread, id_field),
                                  java_thread);
    (*jvmti)->Deallocate(jvmti, (unsigned char *)info.name);
    (*env)->DeleteLocalRef(env, info.thread_group);
    (*env)->DeleteLocalRef(env, info.context_class_loader);
}

// For threads that started before JVMTI told of threads, and for those that were renamed.
static void name_all_threads(jvmtiEnv *jvmti, JNIEnv *env) {
    const struct layout *layout = &jvm.vm.layout;
    jint count;
    jthread *threads;
    if (jvm.is_resting || !jvm.vm.is_recognised || !jvm.thread_address_field ||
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
            name_thread(jvmti, env, threads[i], tid, thread);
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

// Returns whether further classes are wanted.
static bool visit_class(jvmtiEnv *jvmti, jclass class) {
    bool wants_more =
        jvm.asgct != JVM_ASGCT_UNUSED &&
        method_ids_make(&jvm.vm, jvmti, class, jvm.has_slow_ids && jvm.asgct == JVM_ASGCT_FALLBACK);
    for (size_t i = 0; i < ARRAY_LEN(jvm.watchers); i++) {
        bool (*watch)(struct hotspot *, jvmtiEnv *, jclass) = jvm.watchers[i];
        if (watch && !watch(&jvm.vm, jvmti, class))
            jvm.watchers[i] = NULL;
        wants_more |= jvm.watchers[i] != NULL;
    }
    return wants_more;
}

void jvm_watch_classes(bool (*watch)(struct hotspot *, jvmtiEnv *, jclass)) {
    for (size_t i = 0; watch && i < ARRAY_LEN(jvm.watchers); i++)
        if (!jvm.watchers[i]) {
            jvm.watchers[i] = watch;
            watch = NULL;
        }
}

// The event stays on between recordings, so that each class is visited once.
static void JNICALL on_class_prepare(jvmtiEnv *jvmti, JNIEnv *env, jthread thread, jclass class) {
    if (!visit_class(jvmti, class))
        set_event(jvmti, JVMTI_EVENT_CLASS_PREPARE, false);
}

static void visit_loaded_classes(jvmtiEnv *jvmti, JNIEnv *env) {
    jint count;
    jclass *classes;
    if ((*jvmti)->GetLoadedClasses(jvmti, &count, &classes) != JVMTI_ERROR_NONE)
        return;
    (*env)->EnsureLocalCapacity(env, count + 16); // or -Xcheck:jni warns
    for (jint i = 0; i < count; i++) {
        jint status = 0;
        (*jvmti)->GetClassStatus(jvmti, classes[i], &status);
        if (status & JVMTI_CLASS_STATUS_PREPARED)
            visit_class(jvmti, classes[i]);
        (*env)->DeleteLocalRef(env, classes[i]);
    }
    (*jvmti)->Deallocate(jvmti, (unsigned char *)classes);
}

static void JNICALL on_thread_start(jvmtiEnv *jvmti, JNIEnv *env, jthread thread) {
    hotspot_announced_env = env;
    intptr_t offset = jvm.vm.env_offset;
    name_thread(jvmti, env, thread, (pid_t)syscall(SYS_gettid),
                offset ? (uintptr_t)env - (uintptr_t)offset : 0);
}

static void JNICALL on_thread_end(jvmtiEnv *jvmti, JNIEnv *env, jthread thread) {
    hotspot_announced_env = NULL;
    name_thread(jvmti, env, thread, (pid_t)syscall(SYS_gettid), 0);
}

static void learn_of_threads(JNIEnv *env, void *unused) {
    jvm.thread_id_field = find_thread_field(env, "tid");
    jvm.thread_address_field = find_thread_field(env, "eetop");
    bool outer = guard_begin(NULL);
    uintptr_t own = hotspot_current_thread(&jvm.vm);
    if (own) {
        jvm.vm.env_functions = (uintptr_t)*env;
        jvm.vm.env_offset = (intptr_t)((uintptr_t)env - own);
    }
    guard_end(outer);
}

static void JNICALL on_vm_init(jvmtiEnv *jvmti, JNIEnv *env, jthread thread) {
    jvm.state = JVM_RUNNING;
    if (!jvm.is_resting)
        visit_loaded_classes(jvmti, env);
    learn_of_threads(env, NULL);
    on_thread_start(jvmti, env, thread);
    name_all_threads(jvmti, env);
}

static void JNICALL on_vm_death(jvmtiEnv *jvmti, JNIEnv *env) {
    name_all_threads(jvmti, env);
    jvm.listener.dying();
    jvm.state = JVM_ENDED;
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
    const struct named_stub *known = hotspot_find_stub(vm, (uintptr_t)address);
    if (vm->stub_count < ARRAY_LEN(vm->stubs) && !(known && known->start == (uintptr_t)address) &&
        code_cache_find_blob(&cache, &vm->layout, (uintptr_t)address, &blob) &&
        code_cache_name_holds(&blob, "StubRout") && strncmp(name, "StubRoutines", 12) != 0) {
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

static void inspect_library(jvmtiEnv *jvmti, struct jvm_info *info) {
    // A host that embeds the JVM may have loaded it privately, so find it by one of its addresses.
    Dl_info place;
    void *library = dladdr((void *)(*jvmti)->GetVersionNumber, &place)
                        ? dlopen(place.dli_fname, RTLD_LAZY | RTLD_NOLOAD)
                        : NULL;
    struct vm_structs structs;
    if (library)
        jvm.vm.async_get_call_trace = dlsym(library, "AsyncGetCallTrace");
    if (!key_peek_init())
        error_set(&info->unrecognised,
                  "its C library keeps thread-specific data in an unknown way");
    else if (library && vm_structs_init(&structs, library))
        jvm.vm.is_recognised = layout_init(&jvm.vm.layout, &structs, event_env_java_version(jvmti),
                                           &info->unrecognised);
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
    set_event(jvmti,
              recognised ? JVMTI_EVENT_DYNAMIC_CODE_GENERATED : JVMTI_EVENT_COMPILED_METHOD_LOAD,
              true);
    return true;
}

bool jvm_run(void (*function)(JNIEnv *, void *), void *argument) {
    JavaVM *java_vm = jvm.java_vm;
    JNIEnv *env = NULL;
    if (!java_vm || jvm.state == JVM_ENDED)
        return false;
    if (jvm.state == JVM_STARTING) {
        function(NULL, argument);
        return true;
    }
    bool attaches = (*java_vm)->GetEnv(java_vm, (void **)&env, JNI_VERSION_1_6) != JNI_OK;
    JavaVMAttachArgs thread = {JNI_VERSION_1_6, "straddle", NULL};
    if (attaches &&
        (*java_vm)->AttachCurrentThreadAsDaemon(java_vm, (void **)&env, &thread) != JNI_OK)
        return false;
    if ((*env)->PushLocalFrame(env, 64) == JNI_OK) {
        // A native method may call our API with an exception on its way.
        jthrowable pending = (*env)->ExceptionOccurred(env);
        (*env)->ExceptionClear(env);
        function(env, argument);
        if (pending)
            (*env)->Throw(env, pending);
        (*env)->PopLocalFrame(env, NULL);
    }
    if (attaches)
        (*java_vm)->DetachCurrentThread(java_vm);
    return true;
}

struct connection {
    struct jvm_info *info;
    struct error *error;
    bool is_made;
};

static bool connect_jvmti(JNIEnv *env, struct jvm_info *info, struct error *error) {
    jvmtiEnv *jvmti;
    jint result = (*jvm.java_vm)->GetEnv(jvm.java_vm, (void **)&jvmti, JVMTI_VERSION_1_0);
    if (result != JNI_OK)
        return error_set(error, result == JNI_EDETACHED
                                    ? "the JVM is not yet in its live phase; try again"
                                    : "this JVM has no JVMTI");
    jvm.jvmti = jvmti;
    info->java_version = event_env_java_version(jvmti);
    jvm.has_slow_ids = info->java_version == 8;
    read_property(jvmti, "java.vm.name", info->name, sizeof info->name);
    read_property(jvmti, "java.vm.version", info->version, sizeof info->version);
    read_property(jvmti, "sun.java.command", info->command, sizeof info->command);
    inspect_library(jvmti, info);
    if (jvm.vm.is_recognised)
        adapt_to_flags(info);
    guard_set_policy(info->guard_policy);
    if (env)
        learn_of_threads(env, NULL);
    if (!enable_events(jvmti, error))
        return false;
    if (env && jvm.vm.is_recognised)
        (*jvmti)->GenerateEvents(jvmti, JVMTI_EVENT_DYNAMIC_CODE_GENERATED);
    return true;
}

static void connect_with_env(JNIEnv *env, void *argument) {
    struct connection *connection = argument;
    connection->is_made = connect_jvmti(env, connection->info, connection->error);
}

void jvm_share_methods(struct record_table *methods) {
    jvm.vm.methods = methods;
}

bool jvm_connect(JavaVM *java_vm, struct jvm_listener listener, bool is_running,
                 struct jvm_info *info, struct error *error) {
    void *methods = jvm.vm.methods ? NULL : pages_reserve(METHOD_TABLE_SIZE);
    if (methods)
        jvm.vm.methods = record_table_init(methods, METHOD_TABLE_SIZE, METHOD_TABLE_BUCKETS);
    if (!jvm.vm.methods)
        return error_set(error, "out of memory for the method table");
    jvm.listener = listener;
    jvm.java_vm = java_vm;
    jvm.state = is_running ? JVM_RUNNING : JVM_STARTING;
    *info = (struct jvm_info){.java_vm = java_vm,
                              .vm = &jvm.vm,
                              .was_running = is_running,
                              .guard_policy = GUARD_OVER_HANDLER};
    struct connection connection = {info, error};
    error_set(error, "the JVM would not take the calling thread");
    jvm_run(connect_with_env, &connection);
    return connection.is_made;
}

static void wake(JNIEnv *env, void *argument) {
    static bool has_visited; // under the caller's lock, as recordings start one at a time
    enum jvm_asgct need = jvm.vm.is_recognised ? *(enum jvm_asgct *)argument : JVM_ASGCT_ESSENTIAL;
    bool begins_ids = need > jvm.asgct;
    jvm.is_resting = false;
    if (begins_ids) {
        jvm.asgct = need;
        set_event(jvm.jvmti, JVMTI_EVENT_CLASS_LOAD, true);
    }
    if (begins_ids || !has_visited) {
        set_event(jvm.jvmti, JVMTI_EVENT_CLASS_PREPARE, true);
        if (env)
            visit_loaded_classes(jvm.jvmti, env);
    }
    has_visited = true;
    if (env)
        name_all_threads(jvm.jvmti, env);
}

void jvm_wake(enum jvm_asgct need) {
    jvm_run(wake, &need);
}

bool jvm_is_starting(void) {
    return jvm.java_vm && jvm.state == JVM_STARTING;
}

void jvm_rest(void) {
    jvm.is_resting = true;
}

void jvm_name_threads(void) {
    JNIEnv *env;
    if (jvm.state == JVM_RUNNING &&
        (*jvm.java_vm)->GetEnv(jvm.java_vm, (void **)&env, JNI_VERSION_1_6) == JNI_OK &&
        !(*env)->ExceptionCheck(env))
        name_all_threads(jvm.jvmti, env);
}
