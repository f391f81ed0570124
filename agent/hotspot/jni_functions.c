// The JNI functions that count. Each forwards to the one that was in the table before, and makes no
// further JNI call where -Xcheck:jni would object to it. The report knows them by their prefix.
#include <stdarg.h>
#include <string.h>

#include "agent/hotspot/jni_counting.h"
#include "agent/hotspot/jni_held.h"
#include "native/base/clock.h"

// Set once, before any of these functions can be called.
static jniNativeInterface *real;

// The outermost critical section of the thread.
static SIGNAL_SAFE_TLS struct {
    uint32_t depth;
    uint32_t method;
    int64_t start_ns; // 0 if it is not counted
} critical;

static void restore_method(const uint32_t *method) {
    jni_current_method = *method;
}

// For a function that may run Java code, and so other native methods.
#define KEEP_METHOD                                                                                \
    uint32_t kept CLEANUP(restore_method) __attribute__((unused)) = jni_current_method
#define IS_WANTED() jni_counting_wants(__builtin_return_address(0))

static uint32_t method_of(JNIEnv *env) {
    return critical.start_ns ? critical.method : jni_counting_method(env);
}

static void count_copy(JNIEnv *env, int64_t bytes) {
    uint32_t method = method_of(env);
    jni_counting_add(method, TALLY_COPIES, 1);
    jni_counting_add(method, TALLY_COPIED_BYTES, bytes);
}

// A region that is out of bounds throws, and copies nothing.
static bool has_copied(JNIEnv *env) {
    return critical.depth > 0 || !real->ExceptionCheck(env);
}

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and lists
#define LIST(...) __VA_ARGS__

// Runs Java code, or may, and counts as `tally` unless that is TALLY_COUNT.
#define RUNS_JAVA(type, name, tally, parameters, arguments)                                        \
    static type JNICALL straddle_jni_##name(JNIEnv *env, LIST parameters) {                        \
        KEEP_METHOD;                                                                               \
        if (tally != TALLY_COUNT && IS_WANTED())                                                   \
            jni_counting_add(method_of(env), tally, 1);                                            \
        return real->name(env, LIST arguments);                                                    \
    }

// `keep` and `kept_result` carry the result past va_end, and are empty for void.
#define UPCALL(type, name, keep, kept_result, parameters, arguments)                               \
    RUNS_JAVA(type, name##V, TALLY_UPCALLS, (LIST parameters, jmethodID id, va_list list),         \
              (LIST arguments, id, list))                                                          \
    RUNS_JAVA(type, name##A, TALLY_UPCALLS, (LIST parameters, jmethodID id, const jvalue *values), \
              (LIST arguments, id, values))                                                        \
    static type JNICALL straddle_jni_##name(JNIEnv *env, LIST parameters, jmethodID id, ...) {     \
        KEEP_METHOD;                                                                               \
        if (IS_WANTED())                                                                           \
            jni_counting_add(method_of(env), TALLY_UPCALLS, 1);                                    \
        va_list list;                                                                              \
        va_start(list, id);                                                                        \
        keep real->name##V(env, LIST arguments, id, list);                                         \
        va_end(list);                                                                              \
        return kept_result;                                                                        \
    }

#define UPCALLS_KEEPING(Type, type, keep, kept_result)                                             \
    UPCALL(type, Call##Type##Method, keep, kept_result, (jobject object), (object))                \
    UPCALL(type, CallStatic##Type##Method, keep, kept_result, (jclass class), (class))             \
    UPCALL(type, CallNonvirtual##Type##Method, keep, kept_result, (jobject object, jclass class),  \
           (object, class))
#define UPCALLS(Type, type) UPCALLS_KEEPING(Type, type, type result =, result)

#define REGION(name, element, pointer)                                                             \
    static void JNICALL straddle_jni_##name(JNIEnv *env, jobject from, jsize start, jsize length,  \
                                            pointer buffer) {                                      \
        KEEP_METHOD;                                                                               \
        real->name(env, from, start, length, buffer);                                              \
        if (length > 0 && IS_WANTED() && has_copied(env))                                          \
            count_copy(env, length *(int64_t)sizeof(element));                                     \
    }

// The size is kept for the release, at which an exception may be pending.
#define ARRAYS(Type, type)                                                                         \
    REGION(Get##Type##ArrayRegion, type, type *)                                                   \
    REGION(Set##Type##ArrayRegion, type, const type *)                                             \
    static type *JNICALL straddle_jni_Get##Type##ArrayElements(JNIEnv *env, jarray array,          \
                                                               jboolean *is_copy) {                \
        jboolean own = JNI_FALSE;                                                                  \
        is_copy = is_copy ? is_copy : &own;                                                        \
        type *elements = real->Get##Type##ArrayElements(env, array, is_copy);                      \
        if (elements && *is_copy && IS_WANTED())                                                   \
            take_elements(env, elements,                                                           \
                          real->GetArrayLength(env, array) * (int64_t)sizeof(type));               \
        return elements;                                                                           \
    }                                                                                              \
    static void JNICALL straddle_jni_Release##Type##ArrayElements(JNIEnv *env, jarray array,       \
                                                                  type *elements, jint mode) {     \
        if (IS_WANTED())                                                                           \
            give_elements(env, elements, mode);                                                    \
        real->Release##Type##ArrayElements(env, array, elements, mode);                            \
    }

#define GLOBAL_REFERENCES(Kind)                                                                    \
    static jobject JNICALL straddle_jni_New##Kind(JNIEnv *env, jobject object) {                   \
        jobject reference = real->New##Kind(env, object);                                          \
        if (reference && IS_WANTED())                                                              \
            hold_reference(env, reference);                                                        \
        return reference;                                                                          \
    }                                                                                              \
    static void JNICALL straddle_jni_Delete##Kind(JNIEnv *env, jobject reference) {                \
        int64_t method;                                                                            \
        if (IS_WANTED() && jni_held_take(reference, &method))                                      \
            jni_counting_add((uint32_t)method, TALLY_GLOBAL_REFS_KEPT, -1);                        \
        real->Delete##Kind(env, reference);                                                        \
    }
// NOLINTEND(bugprone-macro-parentheses)

static void take_elements(JNIEnv *env, const void *elements, int64_t bytes) {
    if (bytes == 0)
        return;
    count_copy(env, bytes);
    jni_held_put(elements, bytes);
}

static void give_elements(JNIEnv *env, const void *elements, jint mode) {
    int64_t bytes;
    if (!jni_held_take(elements, &bytes))
        return;
    if (mode != JNI_ABORT)
        count_copy(env, bytes);
    if (mode == JNI_COMMIT)
        jni_held_put(elements, bytes);
}

// No method may be blamed for another's leak.
static void hold_reference(JNIEnv *env, jobject reference) {
    uint32_t method = critical.start_ns ? critical.method : straddle_jni_ask_method(env);
    jni_counting_add(method, TALLY_GLOBAL_REFS, 1);
    jni_counting_add(method, TALLY_GLOBAL_REFS_KEPT, jni_held_put(reference, method));
}

// clang-format off
#define PRIMITIVES(X) \
    X(Boolean, jboolean) X(Byte, jbyte) X(Char, jchar) X(Short, jshort) X(Int, jint) X(Long, jlong) \
    X(Float, jfloat) X(Double, jdouble)

#define OTHERS_THAT_RUN_JAVA(X) \
    X(jclass, FindClass, TALLY_LOOKUPS, (const char *name), (name)) \
    X(jmethodID, GetMethodID, TALLY_LOOKUPS, (jclass class, const char *name, const char *type), (class, name, type)) \
    X(jmethodID, GetStaticMethodID, TALLY_LOOKUPS, (jclass class, const char *name, const char *type), (class, name, type)) \
    X(jfieldID, GetFieldID, TALLY_LOOKUPS, (jclass class, const char *name, const char *type), (class, name, type)) \
    X(jfieldID, GetStaticFieldID, TALLY_LOOKUPS, (jclass class, const char *name, const char *type), (class, name, type)) \
    X(jclass, DefineClass, TALLY_COUNT, (const char *name, jobject loader, const jbyte *bytes, jsize size), (name, loader, bytes, size)) \
    X(jmethodID, FromReflectedMethod, TALLY_COUNT, (jobject method), (method)) \
    X(jfieldID, FromReflectedField, TALLY_COUNT, (jobject field), (field)) \
    X(jobject, ToReflectedMethod, TALLY_COUNT, (jclass class, jmethodID id, jboolean is_static), (class, id, is_static)) \
    X(jobject, ToReflectedField, TALLY_COUNT, (jclass class, jfieldID id, jboolean is_static), (class, id, is_static)) \
    X(jobject, AllocObject, TALLY_COUNT, (jclass class), (class)) \
    X(jobjectArray, NewObjectArray, TALLY_COUNT, (jsize length, jclass class, jobject first), (length, class, first)) \
    X(jobject, NewDirectByteBuffer, TALLY_COUNT, (void *address, jlong size), (address, size)) \
    X(jint, ThrowNew, TALLY_COUNT, (jclass class, const char *message), (class, message))

PRIMITIVES(UPCALLS)
UPCALLS(Object, jobject)
UPCALLS_KEEPING(Void, void, , )
UPCALL(jobject, NewObject, jobject result =, result, (jclass class), (class))
OTHERS_THAT_RUN_JAVA(RUNS_JAVA)
PRIMITIVES(ARRAYS)
REGION(GetStringRegion, jchar, jchar *)
GLOBAL_REFERENCES(GlobalRef)
GLOBAL_REFERENCES(WeakGlobalRef)

static void JNICALL straddle_jni_ExceptionDescribe(JNIEnv *env) {
    KEEP_METHOD;
    real->ExceptionDescribe(env);
}
// clang-format on

static jstring JNICALL straddle_jni_NewString(JNIEnv *env, const jchar *letters, jsize length) {
    jstring string = real->NewString(env, letters, length);
    if (string && length > 0 && IS_WANTED())
        count_copy(env, length * (int64_t)sizeof *letters);
    return string;
}

static jstring JNICALL straddle_jni_NewStringUTF(JNIEnv *env, const char *text) {
    jstring string = real->NewStringUTF(env, text);
    if (string && *text && IS_WANTED())
        count_copy(env, (int64_t)strlen(text));
    return string;
}

// HotSpot always copies for these two.
static const jchar *JNICALL straddle_jni_GetStringChars(JNIEnv *env, jstring string,
                                                        jboolean *is_copy) {
    const jchar *letters = real->GetStringChars(env, string, is_copy);
    jsize length = letters && IS_WANTED() ? real->GetStringLength(env, string) : 0;
    if (length > 0)
        count_copy(env, length * (int64_t)sizeof *letters);
    return letters;
}

static const char *JNICALL straddle_jni_GetStringUTFChars(JNIEnv *env, jstring string,
                                                          jboolean *is_copy) {
    const char *text = real->GetStringUTFChars(env, string, is_copy);
    if (text && *text && IS_WANTED())
        count_copy(env, (int64_t)strlen(text));
    return text;
}

// HotSpot ends the text with a NUL, on JDK 8 to 25.
static void JNICALL straddle_jni_GetStringUTFRegion(JNIEnv *env, jstring string, jsize start,
                                                    jsize length, char *text) {
    KEEP_METHOD;
    real->GetStringUTFRegion(env, string, start, length, text);
    if (length > 0 && critical.depth == 0 && IS_WANTED() && has_copied(env))
        count_copy(env, (int64_t)strnlen(text, 3 * (size_t)length));
}

// Asks for the method before the section begins.
static bool opens_section(JNIEnv *env, bool is_wanted) {
    if (critical.depth > 0 || !is_wanted)
        return false;
    critical.method = jni_counting_method(env);
    return true;
}

static void enter_section(bool is_counted) {
    critical.depth++;
    if (is_counted)
        critical.start_ns = clock_ns(CLOCK_MONOTONIC);
}

// The section may have begun before the functions were wrapped.
static void leave_section(void) {
    if (critical.depth == 0 || --critical.depth > 0 || !critical.start_ns)
        return;
    int64_t ns = clock_ns(CLOCK_MONOTONIC) - critical.start_ns;
    critical.start_ns = 0;
    jni_counting_add(critical.method, TALLY_CRITICALS, 1);
    jni_counting_add(critical.method, TALLY_CRITICAL_NS, ns);
    if (ns >= jni_long_critical_ns)
        jni_counting_add(critical.method, TALLY_LONG_CRITICALS, 1);
}

static void *JNICALL straddle_jni_GetPrimitiveArrayCritical(JNIEnv *env, jarray array,
                                                            jboolean *is_copy) {
    bool is_counted = opens_section(env, IS_WANTED());
    void *elements = real->GetPrimitiveArrayCritical(env, array, is_copy);
    if (elements)
        enter_section(is_counted);
    return elements;
}

// HotSpot leaves the section whatever the mode.
static void JNICALL straddle_jni_ReleasePrimitiveArrayCritical(JNIEnv *env, jarray array,
                                                               void *elements, jint mode) {
    leave_section();
    real->ReleasePrimitiveArrayCritical(env, array, elements, mode);
}

// Since JDK 9 it copies a string of Latin-1 letters.
static const jchar *JNICALL straddle_jni_GetStringCritical(JNIEnv *env, jstring string,
                                                           jboolean *is_copy) {
    bool is_counted = opens_section(env, IS_WANTED());
    jsize length = is_counted ? real->GetStringLength(env, string) : 0;
    jboolean own = JNI_FALSE;
    is_copy = is_copy ? is_copy : &own;
    const jchar *letters = real->GetStringCritical(env, string, is_copy);
    if (letters)
        enter_section(is_counted);
    if (letters && *is_copy && length > 0)
        count_copy(env, length * (int64_t)sizeof *letters);
    return letters;
}

static void JNICALL straddle_jni_ReleaseStringCritical(JNIEnv *env, jstring string,
                                                       const jchar *letters) {
    leave_section();
    real->ReleaseStringCritical(env, string, letters);
}

// clang-format off
#define WRAP(name) table->name = straddle_jni_##name;
#define WRAP_UPCALL(name) WRAP(name) WRAP(name##V) WRAP(name##A)
#define WRAP_UPCALLS(Type, type) \
    WRAP_UPCALL(Call##Type##Method) WRAP_UPCALL(CallStatic##Type##Method) WRAP_UPCALL(CallNonvirtual##Type##Method)
#define WRAP_ARRAYS(Type, type) \
    WRAP(Get##Type##ArrayRegion) WRAP(Set##Type##ArrayRegion) WRAP(Get##Type##ArrayElements) WRAP(Release##Type##ArrayElements)
#define WRAP_OTHER(type, name, ...) WRAP(name)

static void wrap_all(jniNativeInterface *table) {
    PRIMITIVES(WRAP_UPCALLS) WRAP_UPCALLS(Object, ) WRAP_UPCALLS(Void, ) WRAP_UPCALL(NewObject)
    OTHERS_THAT_RUN_JAVA(WRAP_OTHER) WRAP(ExceptionDescribe)
    PRIMITIVES(WRAP_ARRAYS)
    WRAP(NewString) WRAP(NewStringUTF) WRAP(GetStringChars) WRAP(GetStringUTFChars)
    WRAP(GetStringRegion) WRAP(GetStringUTFRegion)
    WRAP(GetPrimitiveArrayCritical) WRAP(ReleasePrimitiveArrayCritical)
    WRAP(GetStringCritical) WRAP(ReleaseStringCritical)
    WRAP(NewGlobalRef) WRAP(DeleteGlobalRef) WRAP(NewWeakGlobalRef) WRAP(DeleteWeakGlobalRef)
}
// clang-format on

bool jni_functions_wrap(jvmtiEnv *jvmti) {
    // The JVM's table may be longer than our header's, so only the JVM's own copies are used.
    jniNativeInterface *table;
    if ((*jvmti)->GetJNIFunctionTable(jvmti, &real) != JVMTI_ERROR_NONE ||
        (*jvmti)->GetJNIFunctionTable(jvmti, &table) != JVMTI_ERROR_NONE)
        return false;
    wrap_all(table);
    bool is_set = (*jvmti)->SetJNIFunctionTable(jvmti, table) == JVMTI_ERROR_NONE;
    (*jvmti)->Deallocate(jvmti, (unsigned char *)table);
    return is_set;
}
