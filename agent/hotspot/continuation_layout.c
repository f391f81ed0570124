#include "agent/hotspot/continuation_layout.h"

#include <string.h>

#include "agent/hotspot/jvm.h"
#include "native/base/guard.h"

static bool take_and_compare(jvmtiEnv *jvmti, char *text, const char *wanted) {
    bool is_same = text && strcmp(text, wanted) == 0;
    (*jvmti)->Deallocate(jvmti, (unsigned char *)text);
    return is_same;
}

// JNI's GetFieldID would initialise the class. Returns 0 if there is no such field.
static uint32_t field_offset(jvmtiEnv *jvmti, jclass class, const char *wanted) {
    enum {
        TAG_BITS = 2 // an instance field's id is its offset, above these
    };
    jint count;
    jfieldID *fields;
    uint32_t offset = 0;
    if ((*jvmti)->GetClassFields(jvmti, class, &count, &fields) != JVMTI_ERROR_NONE)
        return 0;
    for (jint i = 0; i < count && !offset; i++) {
        char *name = NULL;
        (*jvmti)->GetFieldName(jvmti, class, fields[i], &name, NULL, NULL);
        if (take_and_compare(jvmti, name, wanted))
            offset = (uint32_t)((uintptr_t)fields[i] >> TAG_BITS);
    }
    (*jvmti)->Deallocate(jvmti, (unsigned char *)fields);
    return offset;
}

// Returns the Method *, to which a jmethodID points, or 0.
static uintptr_t find_method(jvmtiEnv *jvmti, jclass class, const char *wanted) {
    jint count;
    jmethodID *methods;
    uintptr_t method = 0;
    if ((*jvmti)->GetClassMethods(jvmti, class, &count, &methods) != JVMTI_ERROR_NONE)
        return 0;
    for (jint i = 0; i < count && !method; i++) {
        char *name = NULL;
        (*jvmti)->GetMethodName(jvmti, methods[i], &name, NULL, NULL);
        if (take_and_compare(jvmti, name, wanted))
            method = guard_word((uintptr_t)methods[i]);
    }
    (*jvmti)->Deallocate(jvmti, (unsigned char *)methods);
    return method;
}

static bool flag_is_set(const struct layout *layout, const char *name) {
    bool is_default;
    const bool *flag = layout_find_flag(layout, name, &is_default);
    return flag && *flag;
}

static void learn_continuation(struct continuation_layout *known, jvmtiEnv *jvmti, jclass class) {
    known->enter_special = find_method(jvmti, class, "enterSpecial");
    known->enter = find_method(jvmti, class, "enter");
    known->do_yield = find_method(jvmti, class, "doYield");
    known->tail = field_offset(jvmti, class, "tail");
    known->knows_continuation =
        known->enter_special && known->enter && known->do_yield && known->tail;
}

static void learn_chunk(struct hotspot *vm, jvmtiEnv *jvmti, jclass class) {
    struct continuation_layout *known = &vm->continuations;
    const struct layout *layout = &vm->layout;
    // ZGC's references may be out of date, and only its own code can mend them.
    if (flag_is_set(layout, "UseZGC") || !layout_has(layout->class_instance_size) ||
        !layout_has(layout->narrow_base) || !layout_has(layout->narrow_shift))
        return;
    known->parent = field_offset(jvmti, class, "parent");
    known->size = field_offset(jvmti, class, "size");
    known->sp = field_offset(jvmti, class, "sp");
    known->bottom = field_offset(jvmti, class, "bottom");
    known->argument_words = field_offset(jvmti, class, "argsize");
    // The frames follow the last field. The low bits of the class's size are flags.
    uintptr_t constant = guard_word(find_method(jvmti, class, "isEmpty") + layout->method_const);
    uintptr_t holder = guard_word(guard_word(constant + layout->const_pool) + layout->pool_holder);
    known->stack = (uint32_t)guard_int(holder + layout->class_instance_size) & ~UINT32_C(7);
    known->has_narrow_references = flag_is_set(layout, "UseCompressedOops");
    known->objects_move_concurrently = flag_is_set(layout, "UseShenandoahGC");
    known->knows_chunk = known->parent && known->size && known->sp && known->stack &&
                         (known->bottom || known->argument_words);
}

// Returns whether there is more to learn.
static bool watch(struct hotspot *vm, jvmtiEnv *jvmti, jclass class) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    struct continuation_layout *known = &vm->continuations;
    char *name;
    if (!vm->is_recognised || !vm->layout.has_continuations)
        return false;
    if ((*jvmti)->GetClassSignature(jvmti, class, &name, NULL) != JVMTI_ERROR_NONE)
        return true;
    bool is_chunk = strcmp(name, "Ljdk/internal/vm/StackChunk;") == 0;
    bool is_continuation = take_and_compare(jvmti, name, "Ljdk/internal/vm/Continuation;");
    if (!is_chunk && !is_continuation)
        return true;
    SCOPED_LOCK(&lock);
    if (is_continuation && !known->knows_continuation)
        learn_continuation(known, jvmti, class);
    if (is_chunk && !known->knows_chunk)
        learn_chunk(vm, jvmti, class);
    return !known->knows_continuation || !known->knows_chunk;
}

__attribute__((constructor)) static void start_watching(void) {
    jvm_watch_classes(watch);
}
