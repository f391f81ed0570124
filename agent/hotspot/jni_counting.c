#include "agent/hotspot/jni_counting.h"

#include <link.h>
#include <stdio.h>
#include <string.h>

#include "agent/hotspot/event_env.h"
#include "agent/hotspot/jni_held.h"
#include "agent/hotspot/jvm.h"
#include "native/base/idmap.h"
#include "native/base/pages.h"

enum {
    STRIPES = 1 << JNI_STRIPE_BITS
};
_Static_assert(TALLY_CALLS == 0 && TALLY_COUNT * sizeof(int64_t) <= JNI_ROW_SIZE,
               "the thunks' row");

struct span {
    uintptr_t start;
    uintptr_t end;
};

// Thunks, JNI functions and JVMTI callbacks take no argument of ours.
void *_Atomic jni_thunk_targets[JNI_METHOD_LIMIT];
char *jni_counter_rows;
SIGNAL_SAFE_TLS uint32_t jni_current_method;
int64_t jni_long_critical_ns;

static struct {
    jvmtiEnv *jvmti; // of its own, so that its callbacks are apart from those of jvm.c
    atomic_bool is_on;
    bool began_late;
    bool needs_thread_handle;
    atomic_bool too_many_methods;
    atomic_bool table_refused;
    struct span jvm_code;
    struct span own_code;

    // Never held across a call into the JVM, from which a thread may not return at exit.
    pthread_mutex_t lock;
    struct idmap numbers; // by jmethodID
    _Atomic uint32_t count;
    jmethodID ids[JNI_METHOD_LIMIT];
    char *_Atomic names[JNI_METHOD_LIMIT];
} counting = {.lock = PTHREAD_MUTEX_INITIALIZER};

// Widens a span from one address in a library's code to all of that code.
static int widen_span(struct dl_phdr_info *library, size_t size, void *argument) {
    struct span *span = argument;
    for (size_t i = 0; i < library->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &library->dlpi_phdr[i];
        uintptr_t start = library->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_LOAD && span->start - start < segment->p_memsz) {
            *span = (struct span){start, start + segment->p_memsz};
            return 1;
        }
    }
    return 0;
}

static struct span code_around(const void *address) {
    struct span span = {(uintptr_t)address, (uintptr_t)address};
    dl_iterate_phdr(widen_span, &span);
    return span;
}

static bool is_programs(const void *code) {
    uintptr_t at = (uintptr_t)code;
    return (at < counting.jvm_code.start || at >= counting.jvm_code.end) &&
           (at < counting.own_code.start || at >= counting.own_code.end);
}

// The name is copied early, while the method's class is sure to be loaded.
static void name_method(JNIEnv *env, uint32_t number) {
    jvmtiEnv *jvmti = counting.jvmti;
    jmethodID id = counting.ids[number];
    jclass class;
    if (counting.names[number] ||
        (*jvmti)->GetMethodDeclaringClass(jvmti, id, &class) != JVMTI_ERROR_NONE)
        return;
    char *signature = NULL;
    char *method = NULL;
    char *name = NULL;
    char *none = NULL;
    if ((*jvmti)->GetClassSignature(jvmti, class, &signature, NULL) == JVMTI_ERROR_NONE &&
        (*jvmti)->GetMethodName(jvmti, id, &method, NULL, NULL) == JVMTI_ERROR_NONE &&
        asprintf(&name, "%.*s.%s", (int)strlen(signature) - 2, signature + 1, method) >= 0 &&
        !atomic_compare_exchange_strong(&counting.names[number], &none, name))
        free(name);
    (*jvmti)->Deallocate(jvmti, (unsigned char *)signature);
    (*jvmti)->Deallocate(jvmti, (unsigned char *)method);
    (*env)->DeleteLocalRef(env, class);
}

// Gives 0 when there is no room. A thunk keeps its `function` for good, since another agent may
// bind a wrapper that calls it.
static uint32_t number_method(jmethodID id, void *function) {
    SCOPED_LOCK(&counting.lock);
    uint32_t number = idmap_get(&counting.numbers, (uintptr_t)id);
    const void *target = jni_thunk_targets[number];
    if (number && (!function || !target || target == function))
        return number;
    number = counting.count;
    if (number == JNI_METHOD_LIMIT || !idmap_put(&counting.numbers, (uintptr_t)id, number)) {
        counting.too_many_methods = true;
        return 0;
    }
    counting.ids[number] = id;
    counting.count++;
    return number;
}

// `env` is NULL early in the JVM's start.
static void JNICALL on_bind(jvmtiEnv *jvmti, JNIEnv *env, jthread thread, jmethodID id,
                            void *function, void **replacement) {
    uint32_t number = is_programs(function) ? number_method(id, function) : 0;
    if (!number)
        return;
    if (env)
        name_method(env, number);
    jni_thunk_targets[number] = function;
    *replacement = (void *)(straddle_jni_thunks + (size_t)number * JNI_THUNK_SIZE);
}

// Native methods may have run while the JVM took the thread in.
static void JNICALL on_thread_start(jvmtiEnv *jvmti, JNIEnv *env, jthread thread) {
    jni_current_method = 0;
}

// Only by now has the JVM put its fast field getters into the table, and those must stay.
static void JNICALL on_vm_init(jvmtiEnv *jvmti, JNIEnv *env, jthread thread) {
    for (uint32_t number = 1; number < counting.count; number++)
        name_method(env, number);
    jni_current_method = 0;
    counting.table_refused = !jni_functions_wrap(jvmti);
}

struct installation {
    JavaVM *java_vm;
    jint result;
};

static void install(JNIEnv *env, void *argument) {
    struct installation *installation = argument;
    JavaVM *java_vm = installation->java_vm;
    jvmtiEnv *jvmti;
    if ((installation->result = (*java_vm)->GetEnv(java_vm, (void **)&jvmti, JVMTI_VERSION_1_0)))
        return;
    jvmtiCapabilities capabilities = {.can_generate_native_method_bind_events = true};
    jvmtiEventCallbacks callbacks = {
        .VMInit = on_vm_init, .ThreadStart = on_thread_start, .NativeMethodBind = on_bind};
    if ((installation->result = (jint)(*jvmti)->AddCapabilities(jvmti, &capabilities)) ||
        (installation->result =
             (jint)(*jvmti)->SetEventCallbacks(jvmti, &callbacks, sizeof callbacks))) {
        (*jvmti)->DisposeEnvironment(jvmti);
        return;
    }
    counting.jvmti = jvmti;
    counting.count = 1;
    counting.began_late = env;
    counting.needs_thread_handle = event_env_java_version(jvmti) == 21;
    counting.jvm_code = code_around((void *)(*jvmti)->GetVersionNumber);
    counting.own_code = code_around(straddle_jni_thunks);
    (*jvmti)->SetEventNotificationMode(jvmti, JVMTI_ENABLE, JVMTI_EVENT_NATIVE_METHOD_BIND, NULL);
    if (env) {
        counting.table_refused = !jni_functions_wrap(jvmti);
    } else {
        (*jvmti)->SetEventNotificationMode(jvmti, JVMTI_ENABLE, JVMTI_EVENT_VM_INIT, NULL);
        (*jvmti)->SetEventNotificationMode(jvmti, JVMTI_ENABLE, JVMTI_EVENT_THREAD_START, NULL);
    }
}

bool jni_counting_start(JavaVM *java_vm, int64_t long_critical_ns, struct error *error) {
    if (!jni_counter_rows &&
        !(jni_counter_rows = pages_reserve((size_t)STRIPES * JNI_METHOD_LIMIT * JNI_ROW_SIZE)))
        return error_set(error, "out of memory for the JNI counters");
    jni_long_critical_ns = long_critical_ns;
    struct installation installation = {java_vm};
    if (!counting.jvmti && !jvm_run(install, &installation))
        return error_set(error, "jni: the JVM has ended, or would not take the calling thread");
    if (!counting.jvmti)
        return error_set(error, "jni: the JVM refused the JVMTI set-up with error %d",
                         installation.result);
    jni_held_clear();
    counting.is_on = true;
    return true;
}

void jni_counting_stop(void) {
    counting.is_on = false;
    jni_held_clear();
}

struct jni_shortfall jni_counting_shortfall(void) {
    return (struct jni_shortfall){counting.began_late, counting.too_many_methods,
                                  jni_held_overflowed(), counting.table_refused};
}

uint32_t jni_counting_methods(void) {
    return counting.count;
}

const char *jni_counting_read(uint32_t method, int64_t tallies[TALLY_COUNT]) {
    memset(tallies, 0, TALLY_COUNT * sizeof *tallies);
    for (uint32_t stripe = 0; stripe < STRIPES; stripe++)
        for (enum jni_tally tally = 0; tally < TALLY_COUNT; tally++)
            tallies[tally] += atomic_load_explicit(&jni_counting_row(stripe, method)[tally],
                                                   memory_order_relaxed);
    return method ? counting.names[method] : "[outside native methods]";
}

bool jni_counting_wants(const void *caller) {
    return counting.is_on && is_programs(caller);
}

uint32_t jni_counting_method(JNIEnv *env) {
    // A method that was bound before the counting began has no thunk.
    return counting.began_late ? straddle_jni_ask_method(env) : jni_current_method;
}

__attribute__((noinline)) uint32_t straddle_jni_ask_method(JNIEnv *env) {
    static SIGNAL_SAFE_TLS struct {
        jmethodID id;
        uint32_t number;
    } last;
    jvmtiEnv *jvmti = counting.jvmti;
    jmethodID id;
    jlocation location;
    // Given no handle, JDK 21 would hold up all virtual threads.
    jthread thread = NULL;
    if (counting.needs_thread_handle)
        (*jvmti)->GetCurrentThread(jvmti, &thread);
    jvmtiError result = (*jvmti)->GetFrameLocation(jvmti, thread, 0, &id, &location);
    if (thread)
        (*env)->DeleteLocalRef(env, thread);
    if (result != JVMTI_ERROR_NONE || location != -1)
        return 0;
    if (id != last.id) {
        last.id = id;
        if ((last.number = number_method(id, NULL)))
            name_method(env, last.number);
    }
    return last.number;
}
