#include "agent/hotspot/parks.h"

#include <dlfcn.h>
#include <string.h>

#include "agent/hotspot/java_calls.h"
#include "native/base/guard.h"

#define CONCURRENT "java.util.concurrent."

park_function *_Atomic parks_forward;

// There is one Unsafe.park in a process.
static struct {
    jclass unsafe;
    jclass binder;
    uintptr_t slot; // where the JVM keeps the function that park is bound to
    // An agent may wrap whatever is bound, as our tracer does, so these are read from the slot.
    park_function *bound;     // what leads to our hook; NULL unless that is in the chain
    park_function *displaced; // what to bind at the end
    park_function *restored;  // what came of that the last time
    jclass ownable;
    jfieldID owner;
    jfieldID _Atomic blocker; // set after the two above
} parks;

static jclass keep_class(JNIEnv *env, jclass class) {
    (*env)->ExceptionClear(env);
    return class ? (*env)->NewGlobalRef(env, class) : NULL;
}

static void find_fields(JNIEnv *env) {
    parks.ownable = keep_class(
        env, (*env)->FindClass(env, "java/util/concurrent/locks/AbstractOwnableSynchronizer"));
    if (parks.ownable)
        parks.owner =
            (*env)->GetFieldID(env, parks.ownable, "exclusiveOwnerThread", "Ljava/lang/Thread;");
    jclass thread = parks.owner ? (*env)->FindClass(env, "java/lang/Thread") : NULL;
    if (thread)
        parks.blocker = (*env)->GetFieldID(env, thread, "parkBlocker", "Ljava/lang/Object;");
    (*env)->ExceptionClear(env);
}

// From JDK 14 the JVM warns, on the application's stdout, when a native of its own is bound again,
// unless the Java frame under the calling one is the boot loader's. So we call through two frames
// of a boot class with one method, `static native void bind(long function, int depth)`.
static const char binder_class[] = "\xca\xfe\xba\xbe\0\0\0\x34"        // version 52
                                   "\0\7"                              // six constants:
                                   "\1\0\x13straddle/ParkBinder\7\0\1" //   this class
                                   "\1\0\x10java/lang/Object\7\0\3"    //   its parent
                                   "\1\0\4bind\1\0\5(JI)V"  //   the method's name and descriptor
                                   "\0\x30\0\2\0\4\0\0\0\0" // final; no interfaces or fields
                                   "\0\1\1\x0a\0\5\0\6\0\0" // one method, private static native
                                   "\0\0";                  // no attributes

static void call_binder(JNIEnv *env, jlong function, jint depth) {
    jmethodID bind = (*env)->GetStaticMethodID(env, parks.binder, "bind", "(JI)V");
    if (bind)
        (*env)->CallStaticVoidMethod(env, parks.binder, bind, function, depth);
    (*env)->ExceptionClear(env);
}

static void JNICALL bind_from_boot_frames(JNIEnv *env, jclass class, jlong function, jint depth) {
    if (depth < 2)
        call_binder(env, function, depth + 1);
    else
        (*env)->RegisterNatives(env, parks.unsafe,
                                &(JNINativeMethod){"park", "(ZJ)V", (void *)function}, 1);
}

static void define_binder(JNIEnv *env) {
    jclass class = (*env)->DefineClass(env, "straddle/ParkBinder", NULL,
                                       (const jbyte *)binder_class, sizeof binder_class - 1);
    JNINativeMethod bind = {"bind", "(JI)V", bind_from_boot_frames};
    parks.binder = keep_class(
        env, class && (*env)->RegisterNatives(env, class, &bind, 1) == JNI_OK ? class : NULL);
}

// On JDK 8 to 25 a jmethodID points to its Method, and a native's function comes right after that.
static uintptr_t find_slot(JNIEnv *env, const struct hotspot *vm) {
    jclass class = (*env)->FindClass(env, "jdk/internal/misc/Unsafe");
    (*env)->ExceptionClear(env);
    if (!parks.unsafe)
        parks.unsafe = keep_class(env, class ? class : (*env)->FindClass(env, "sun/misc/Unsafe"));
    jmethodID id = parks.unsafe ? (*env)->GetMethodID(env, parks.unsafe, "park", "(ZJ)V") : NULL;
    (*env)->ExceptionClear(env);
    uintptr_t method = id && vm->is_recognised ? guard_word((uintptr_t)id) : 0;
    intptr_t size;
    if (!method || !java_vm_struct("sizeof Method", &size))
        return 0;
    const struct layout *layout = &vm->layout;
    uintptr_t constant = guard_word(method + layout->method_const);
    uintptr_t pool = guard_word(constant + layout->const_pool);
    uintptr_t name = guard_word(pool + layout->pool_size +
                                sizeof name * guard_small(constant + layout->const_name_index, 2));
    char text[4];
    Dl_info place;
    bool is_park = guard_copy(text, name + layout->symbol_body, sizeof text) &&
                   memcmp(text, "park", sizeof text) == 0;
    return is_park && dladdr((void *)guard_word(method + size), &place) ? method + size : 0;
}

static park_function *bound_function(void) {
    return (park_function *)guard_word(parks.slot);
}

bool parks_bind(JNIEnv *env, const struct hotspot *vm, park_function *hook, struct error *error) {
    if (!parks.blocker)
        find_fields(env);
    if (!parks.blocker || (!parks.slot && !(parks.slot = find_slot(env, vm))))
        return error_set(error, "this JVM's Unsafe.park is not recognised");
    if (!parks.binder)
        define_binder(env);
    park_function *current = bound_function();
    if (parks.bound && current != parks_forward && current != parks.displaced)
        return true;
    if (current && parks.binder) {
        // Once only: any function that is bound later may lead back to the hook.
        if (!parks_forward)
            parks_forward = current;
        if (current != parks.restored)
            parks.displaced = current;
        call_binder(env, (jlong)hook, 1);
    }
    parks.bound = bound_function() != current ? bound_function() : NULL;
    return parks.bound || error_set(error, "the JVM would not bind Unsafe.park");
}

void parks_unbind(JNIEnv *env) {
    if (!parks.bound || bound_function() != parks.bound)
        return;
    call_binder(env, (jlong)parks.displaced, 1);
    if (bound_function() != parks.bound) {
        parks.restored = bound_function();
        parks.bound = NULL;
    }
}

jobject parks_find_lock(jvmtiEnv *jvmti, JNIEnv *env, jthread thread) {
    static const char *const locks[] = {CONCURRENT "locks.ReentrantLock$",
                                        CONCURRENT "locks.ReentrantReadWriteLock$",
                                        CONCURRENT "locks.StampedLock", CONCURRENT "Semaphore$"};
    jfieldID field = parks.blocker;
    jobject blocker = field && thread ? (*env)->GetObjectField(env, thread, field) : NULL;
    if (!blocker)
        return NULL;
    // An application's own synchronizer is a lock if a thread owns it.
    if ((*env)->IsInstanceOf(env, blocker, parks.ownable) &&
        (*env)->GetObjectField(env, blocker, parks.owner))
        return blocker;
    char name[64];
    java_class_name(jvmti, (*env)->GetObjectClass(env, blocker), name, sizeof name);
    for (size_t i = 0; i < ARRAY_LEN(locks); i++)
        if (strncmp(name, locks[i], strlen(locks[i])) == 0)
            return blocker;
    return NULL;
}
