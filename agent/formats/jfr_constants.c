#include "agent/formats/jfr_constants.h"

#include <string.h>

#include "native/base/hash.h"

// Readers know these by number.
enum frame_type {
    TYPE_INTERPRETED,
    TYPE_JIT,
    TYPE_INLINED,
    TYPE_NATIVE,
    TYPE_CPP,
    TYPE_KERNEL,
    TYPE_C1
};

enum {
    MODIFIER_NATIVE = 0x100,
    SHORT_IDS = 127,
    USES_FOR_SHORT_ID = 512,
    TID_LIMIT = 1 << 22,       // the kernel's
    SOURCE_NAME_IDS = 1 << 30, // where the ids of classes from jfr_constants_class start
};

const char *const jfr_kind_names[FRAME_KIND_COUNT] = {
    [FRAME_JAVA] = "java", [FRAME_NATIVE_INLINED] = "inlined", [FRAME_JVM] = "jvm",
    [FRAME_STUB] = "stub", [FRAME_MARKER] = "marker",          [FRAME_DETAIL] = "detail"};

// Whether this constant is still to be written. The caller must then write it.
static bool is_new(struct jfr_constants *constants, enum jfr_type type, uint32_t id) {
    uint64_t key = idmap_pair(type, id);
    if (idmap_get(&constants->written, key))
        return false;
    constants->out_of_memory |= !idmap_put(&constants->written, key, 1);
    return true;
}

static void add(struct jfr_constants *constants, enum jfr_type type, uint32_t id,
                const union jfr_value *values, size_t count) {
    constants->pools[type].count++;
    jfr_add_number(&constants->pools[type].bytes, id);
    jfr_add_fields(&constants->pools[type].bytes, type, values, count);
}

// Id 0 means none, so a text's id is one more than the profile's. Id 1 is the empty text.
static uint32_t symbol(struct jfr_constants *constants, const struct profile *profile,
                       uint32_t text) {
    if (is_new(constants, JFR_SYMBOL, text + 1))
        add(constants, JFR_SYMBOL, text + 1, JFR_VALUES({.text = profile_text(profile, text)}));
    return text + 1;
}

// Readers expect every method to have a Java descriptor.
static uint32_t native_descriptor(struct jfr_constants *constants) {
    if (is_new(constants, JFR_SYMBOL, JFR_NO_DESCRIPTOR))
        add(constants, JFR_SYMBOL, JFR_NO_DESCRIPTOR, JFR_VALUES({.text = "()V"}));
    return JFR_NO_DESCRIPTOR;
}

static uint32_t class_named(struct jfr_constants *constants, const struct profile *profile,
                            uint32_t text) {
    uint32_t id = symbol(constants, profile, text);
    if (is_new(constants, JFR_CLASS, id))
        add(constants, JFR_CLASS, id, JFR_VALUES({0}, {id}, {0}, {0}));
    return id;
}

static void add_binary_name(struct buffer *out, const char *name) {
    static const char *const primitives[] = {"Zboolean", "Bbyte", "Cchar",  "Sshort",
                                             "Iint",     "Jlong", "Ffloat", "Ddouble"};
    size_t length = strlen(name);
    for (; length > 2 && strncmp(name + length - 2, "[]", 2) == 0; length -= 2)
        buffer_add_byte(out, '[');
    bool is_array = name[length];
    for (size_t i = 0; is_array && i < ARRAY_LEN(primitives); i++) {
        if (strlen(primitives[i] + 1) == length && strncmp(name, primitives[i] + 1, length) == 0) {
            buffer_add_byte(out, primitives[i][0]);
            return;
        }
    }
    buffer_add_text(out, is_array ? "L" : "");
    for (size_t i = 0; i < length; i++)
        buffer_add_byte(out, name[i] == '.' ? '/' : name[i] == '/' ? '.' : name[i]);
    buffer_add_text(out, is_array ? ";" : "");
}

uint32_t jfr_constants_class(struct jfr_constants *constants, const struct profile *profile,
                             uint32_t text) {
    uint32_t id = SOURCE_NAME_IDS + text;
    if (is_new(constants, JFR_CLASS, id)) {
        AUTO_BUFFER struct buffer name = {0};
        add_binary_name(&name, profile_text(profile, text));
        add(constants, JFR_SYMBOL, id, JFR_VALUES({.text = buffer_text(&name)}));
        add(constants, JFR_CLASS, id, JFR_VALUES({0}, {id}, {0}, {0}));
    }
    return id;
}

// A frame's class stands for the first library of that name. Returns 0 for that one.
static uint32_t later_namesake(const struct profile *profile, uint32_t module) {
    for (uint32_t id = 1; id < module; id++)
        if (profile_module(profile, id)->name == profile_module(profile, module)->name)
            return module;
    return 0;
}

static void add_method(struct jfr_constants *constants, const struct profile *profile,
                       const struct profile_frame *frame, uint32_t id) {
    const char *kind = jfr_kind_names[frame->kind];
    const struct profile_function *function = profile_function(profile, frame->function);
    // A native function's class is its library.
    uint32_t owner = class_named(constants, profile,
                                 function->module ? profile_module(profile, function->module)->name
                                                  : function->class_name);
    uint32_t name = symbol(constants, profile, function->name);
    uint32_t descriptor = function->signature ? symbol(constants, profile, function->signature)
                                              : native_descriptor(constants);
    add(constants, JFR_METHOD, id,
        JFR_VALUES({owner}, {name}, {descriptor},
                   {frame_kind_is_java(frame->kind) ? function->modifiers : MODIFIER_NATIVE},
                   {false}));
    uint32_t library = later_namesake(profile, function->module);
    if (kind || frame->file || library)
        jfr_add_event(&constants->events, JFR_NATIVE_METHOD,
                      JFR_VALUES({0}, {id}, {.text = kind ? kind : "native"},
                                 {.text = profile_text(profile, frame->file)}, {library}));
}

// Readers know only their own frame types, and no source files. So a native function is a method
// for each of its kinds and files, which an event describes. Returns NULL when memory runs out.
static struct jfr_method *find_method(struct jfr_constants *constants,
                                      const struct profile *profile, uint32_t frame_id) {
    if (!VEC_RESERVE(&constants->frame_methods, frame_id + 1))
        return NULL;
    uint32_t *number = &constants->frame_methods.items[frame_id];
    if (*number)
        return &constants->methods.items[*number - 1];
    const struct profile_frame *frame = profile_frame(profile, frame_id);
    uint64_t key = hash_add(hash_word(jfr_kind_names[frame->kind] ? frame->kind : 0),
                            idmap_pair(frame->function, frame->file));
    uint32_t next = (uint32_t)constants->methods.count + 1;
    if (!(*number = idmap_get(&constants->method_numbers, key)) &&
        VEC_PUSH(&constants->methods, (struct jfr_method){SHORT_IDS + next}) &&
        idmap_put(&constants->method_numbers, key, next))
        *number = next;
    return *number ? &constants->methods.items[*number - 1] : NULL;
}

// A few methods make up most frames. Once one is seen to, it is written again, with an id of one
// byte.
static uint32_t method(struct jfr_constants *constants, const struct profile *profile,
                       uint32_t frame) {
    struct jfr_method *found = find_method(constants, profile, frame);
    constants->out_of_memory |= !found;
    if (!found)
        return 0;
    if (++found->uses == USES_FOR_SHORT_ID && constants->short_id_count < SHORT_IDS)
        *found = (struct jfr_method){++constants->short_id_count, found->uses};
    if (!found->is_written)
        add_method(constants, profile, profile_frame(profile, frame), found->id);
    found->is_written = true;
    return found->id;
}

static enum frame_type type_of(const struct profile *profile, const struct profile_frame *frame) {
    static const enum frame_type by_kind[FRAME_KIND_COUNT] = {[FRAME_INTERPRETED] =
                                                                  TYPE_INTERPRETED,
                                                              [FRAME_C1] = TYPE_C1,
                                                              [FRAME_C2] = TYPE_JIT,
                                                              [FRAME_INLINED] = TYPE_INLINED,
                                                              [FRAME_JAVA] = TYPE_JIT,
                                                              [FRAME_NATIVE] = TYPE_NATIVE,
                                                              [FRAME_NATIVE_INLINED] = TYPE_NATIVE,
                                                              [FRAME_DETAIL] = TYPE_NATIVE,
                                                              [FRAME_JVM] = TYPE_CPP,
                                                              [FRAME_STUB] = TYPE_NATIVE,
                                                              [FRAME_KERNEL] = TYPE_KERNEL,
                                                              [FRAME_MARKER] = TYPE_NATIVE};
    return profile_function(profile, frame->function)->is_mangled ? TYPE_CPP : by_kind[frame->kind];
}

uint32_t jfr_constants_stack(struct jfr_constants *constants, const struct profile *profile,
                             uint32_t stack) {
    if (!is_new(constants, JFR_STACK_TRACE, stack))
        return stack;
    int64_t depth = 0;
    bool has_gap = false;
    for (uint32_t id = stack; id; id = profile_stack(profile, id)->parent, depth++)
        has_gap |= profile_frame(profile, profile_stack(profile, id)->frame)->kind == FRAME_MARKER;
    add(constants, JFR_STACK_TRACE, stack, JFR_VALUES({has_gap}, {depth}));
    for (uint32_t id = stack; id; id = profile_stack(profile, id)->parent) {
        const struct profile_frame *frame =
            profile_frame(profile, profile_stack(profile, id)->frame);
        jfr_add_fields(&constants->pools[JFR_STACK_TRACE].bytes, JFR_STACK_FRAME,
                       JFR_VALUES({method(constants, profile, profile_stack(profile, id)->frame)},
                                  {frame->line}, {MAX(frame->offset, 0)},
                                  {type_of(profile, frame)}));
    }
    return stack;
}

// jfr-converter shows the constant's id as the tid. A tid that comes round again needs another.
static uint32_t thread_id(struct jfr_constants *constants, uint32_t thread, int32_t tid) {
    uint32_t id = idmap_get(&constants->thread_ids, thread);
    if (id)
        return id;
    bool is_free = tid > 0 && tid < TID_LIMIT && !idmap_get(&constants->taken_tids, (uint32_t)tid);
    id = is_free ? (uint32_t)tid : TID_LIMIT + thread;
    constants->out_of_memory |=
        !idmap_put(&constants->thread_ids, thread, id) || !idmap_put(&constants->taken_tids, id, 1);
    return id;
}

uint32_t jfr_constants_labels(struct jfr_constants *constants, const struct profile *profile,
                              uint32_t labels) {
    for (uint32_t id = labels; id && is_new(constants, JFR_LABEL_SET, id);
         id = profile_label(profile, id)->parent) {
        const struct profile_label *label = profile_label(profile, id);
        add(constants, JFR_LABEL_SET, id,
            JFR_VALUES({.text = profile_text(profile, label->key)},
                       {.text = profile_text(profile, label->value)}, {label->parent}));
    }
    return labels;
}

uint32_t jfr_constants_thread(struct jfr_constants *constants, const struct profile *profile,
                              uint32_t thread) {
    const struct profile_thread *names = profile_thread(profile, thread);
    uint32_t id = thread_id(constants, thread, names->tid);
    if (!is_new(constants, JFR_THREAD, id))
        return id;
    // Readers show the Java name, and nothing for a thread without one.
    const char *shown = profile_text(profile, names->java_name ? names->java_name : names->os_name);
    add(constants, JFR_THREAD, id,
        JFR_VALUES({.text = profile_text(profile, names->os_name)}, {names->tid}, {.text = shown},
                   {names->java_id}));
    return id;
}

static void add_fixed_constants(struct jfr_constants *constants) {
    static const char *const descriptions[] = {
        "Interpreted", "JIT compiled", "Inlined", "Native", "C++", "Kernel", "C1 compiled"};
    if (!is_new(constants, JFR_THREAD_STATE, JFR_STATE_DEFAULT))
        return;
    add(constants, JFR_THREAD_STATE, JFR_STATE_DEFAULT, JFR_VALUES({.text = "STATE_DEFAULT"}));
    add(constants, JFR_THREAD_STATE, JFR_STATE_RUNNABLE, JFR_VALUES({.text = "STATE_RUNNABLE"}));
    add(constants, JFR_THREAD_STATE, JFR_STATE_SLEEPING, JFR_VALUES({.text = "STATE_SLEEPING"}));
    for (uint32_t id = 0; id < ARRAY_LEN(descriptions); id++)
        add(constants, JFR_FRAME_TYPE, id, JFR_VALUES({.text = descriptions[id]}));
}

bool jfr_constants_add_checkpoint(struct jfr_constants *constants, struct buffer *out,
                                  int64_t ticks, int64_t distance) {
    add_fixed_constants(constants);
    out->failed |= constants->out_of_memory;
    size_t pool_count = 0; // the JDK's reader refuses an empty pool
    for (size_t type = 0; type < JFR_TYPE_END; type++)
        pool_count += constants->pools[type].count > 0;
    if (pool_count == 0)
        return false;

    size_t start = jfr_begin_event(out, JFR_CHECKPOINT);
    const uint64_t header[] = {(uint64_t)ticks, 0 /* duration */, (uint64_t)distance, 0 /* kind */,
                               pool_count};
    for (size_t i = 0; i < ARRAY_LEN(header); i++)
        jfr_add_number(out, header[i]);
    for (size_t type = 0; type < JFR_TYPE_END; type++) {
        __typeof__(&constants->pools[0]) pool = &constants->pools[type];
        if (pool->count == 0)
            continue;
        jfr_add_number(out, type);
        jfr_add_number(out, pool->count);
        buffer_add(out, pool->bytes.data, pool->bytes.size);
        out->failed |= pool->bytes.failed;
        pool->count = pool->bytes.size = 0;
    }
    jfr_end_event(out, start);
    return true;
}

void jfr_constants_add_events(struct jfr_constants *constants, struct buffer *out) {
    buffer_add(out, constants->events.data, constants->events.size);
    out->failed |= constants->events.failed;
    constants->events.size = 0;
}

void jfr_constants_start_chunk(struct jfr_constants *constants) {
    VEC_EACH (each, &constants->methods)
        each->is_written = false;
    idmap_deinit(&constants->written);
}

void jfr_constants_deinit(struct jfr_constants *constants) {
    idmap_deinit(&constants->taken_tids);
    VEC_DEINIT(&constants->methods);
    idmap_deinit(&constants->method_numbers);
    VEC_DEINIT(&constants->frame_methods);
    buffer_deinit(&constants->events);
    idmap_deinit(&constants->written);
    idmap_deinit(&constants->thread_ids);
    for (size_t type = 0; type < JFR_TYPE_END; type++)
        buffer_deinit(&constants->pools[type].bytes);
}
