#include "agent/hotspot/method_ids.h"

#include <string.h>

#include "agent/hotspot/asgct.h"

static atomic_long ids_made;     // the JVM's cost is the process's, whichever recording caused it
static _Atomic int64_t spent_ns; // while thrifty

static void release(jvmtiEnv *jvmti, void *memory) {
    (*jvmti)->Deallocate(jvmti, memory);
}

static void copy_names(struct hotspot *vm, jvmtiEnv *jvmti, const char *class_signature,
                       jmethodID method) {
    char *name = NULL;
    char *signature = NULL;
    jint modifiers = 0;
    jint line_count = 0;
    jvmtiLineNumberEntry *lines = NULL;
    if (record_table_find(vm->methods, asgct_method_key(method)) ||
        (*jvmti)->GetMethodName(jvmti, method, &name, &signature, NULL) != JVMTI_ERROR_NONE)
        return;
    (*jvmti)->GetMethodModifiers(jvmti, method, &modifiers);
    (*jvmti)->GetLineNumberTable(jvmti, method, &line_count, &lines);

    // A class's signature is its name between `L` and `;`.
    struct method_record sizes = {(uint16_t)(strlen(class_signature) - 2), (uint16_t)strlen(name),
                                  (uint16_t)strlen(signature), (uint16_t)modifiers,
                                  (uint32_t)line_count};
    uint32_t id = method_table_reserve(vm->methods, &sizes);
    if (id) {
        struct method_record *record = record_table_data(vm->methods, id);
        for (jint i = 0; i < line_count; i++)
            record->lines[i] = (struct method_line){(uint16_t)lines[i].start_location,
                                                    (uint16_t)lines[i].line_number};
        memcpy(method_record_class(record), class_signature + 1, sizes.class_size);
        memcpy(method_record_name(record), name, sizes.name_size);
        memcpy(method_record_signature(record), signature, sizes.signature_size);
        record_table_publish(vm->methods, id, asgct_method_key(method));
    }
    release(jvmti, name);
    release(jvmti, signature);
    release(jvmti, lines);
}

bool method_ids_make(struct hotspot *vm, jvmtiEnv *jvmti, jclass class, bool is_thrifty) {
    // A class costs the JVM a block of ids, however few methods it has.
    enum {
        COST_OF_A_CLASS = 8
    };
    jint count;
    jmethodID *methods;
    if (ids_made >= METHOD_ID_BUDGET || (is_thrifty && spent_ns >= METHOD_ID_THRIFT_NS))
        return false;
    int64_t before_ns = is_thrifty ? clock_ns(CLOCK_THREAD_CPUTIME_ID) : 0;
    if ((*jvmti)->GetClassMethods(jvmti, class, &count, &methods) != JVMTI_ERROR_NONE)
        return true;
    ids_made += count + COST_OF_A_CLASS;
    if (is_thrifty)
        spent_ns += clock_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns;

    char *signature;
    if (!vm->is_recognised && count > 0 &&
        (*jvmti)->GetClassSignature(jvmti, class, &signature, NULL) == JVMTI_ERROR_NONE) {
        for (jint i = 0; i < count; i++)
            copy_names(vm, jvmti, signature, methods[i]);
        release(jvmti, signature);
    }
    release(jvmti, methods);
    return true;
}
