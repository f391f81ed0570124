#include "agent/formats/read/jfr_names.h"

#include <string.h>

#include "agent/formats/jfr_constants.h"
#include "agent/formats/read/reader.h"
#include "agent/formats/read/spelling.h"
#include "native/base/hash.h"

static void forget_chunk(struct jfr_names *names) {
    VEC_DEINIT(&names->libraries);
    VEC_DEINIT(&names->facts);
    idmap_deinit(&names->modules);
    idmap_deinit(&names->fact_ids);
    idmap_deinit(&names->frames);
    idmap_deinit(&names->details);
    idmap_deinit(&names->labels);
}

void jfr_names_deinit(struct jfr_names *names) {
    forget_chunk(names);
    idmap_deinit(&names->threads);
    VEC_DEINIT(&names->path);
    for (size_t i = 0; i < ARRAY_LEN(names->texts); i++)
        buffer_deinit(&names->texts[i]);
}

void jfr_names_start_chunk(struct jfr_names *names, const struct jfr_chunk *chunk,
                           enum jfr_origin origin) {
    forget_chunk(names);
    names->chunk = chunk;
    names->origin = origin;
}

static uint32_t remember(struct jfr_names *names, struct idmap *map, uint64_t key, uint32_t id) {
    names->profile->out_of_memory |= id && !idmap_put(map, key, id);
    return id;
}

static const char *text_of(struct jfr_names *names, const struct jfr_record *record,
                           enum jfr_slot slot, size_t buffer) {
    return jfr_chunk_text(names->chunk, record, slot, &names->texts[buffer]);
}

uint32_t jfr_names_text(struct jfr_names *names, const struct jfr_record *event,
                        enum jfr_slot slot) {
    text_of(names, event, slot, 0);
    return string_pool_add(&names->profile->strings, names->texts[0].data, names->texts[0].size);
}

void jfr_names_add_library(struct jfr_names *names, const struct jfr_record *event) {
    struct profile *profile = names->profile;
    const char *name = text_of(names, event, SLOT_FILE, 0);
    uint32_t module = spelling_module(
        profile, *name ? name : NULL, text_of(names, event, SLOT_NAME, 1),
        text_of(names, event, SLOT_VERSION, 2),
        (struct profile_module){.start = (uint64_t)jfr_value(event, SLOT_ADDRESS),
                                .end = (uint64_t)jfr_value(event, SLOT_TOP),
                                .start_offset = (uint64_t)jfr_value(event, SLOT_BCI)});
    profile->out_of_memory |= !VEC_PUSH(&names->libraries, module);
    if (module && !idmap_get(&names->modules, profile_module(profile, module)->name))
        remember(names, &names->modules, profile_module(profile, module)->name, module);
}

void jfr_names_add_method(struct jfr_names *names, const struct jfr_record *event) {
    struct jfr_method_facts facts = {FRAME_NATIVE, jfr_names_text(names, event, SLOT_FILE)};
    const char *kind = text_of(names, event, SLOT_KIND, 0);
    for (int i = 0; i < FRAME_KIND_COUNT; i++)
        if (jfr_kind_names[i] && strcmp(kind, jfr_kind_names[i]) == 0)
            facts.kind = (enum frame_kind)i;
    uint64_t library = (uint64_t)jfr_value(event, SLOT_LIBRARY);
    if (library > 0 && library <= names->libraries.count)
        facts.module = names->libraries.items[library - 1];
    names->profile->out_of_memory |= !VEC_PUSH(&names->facts, facts);
    remember(names, &names->fact_ids, (uint64_t)jfr_value(event, SLOT_METHOD),
             (uint32_t)names->facts.count);
}

uint32_t jfr_names_thread(struct jfr_names *names, const struct jfr_record *event) {
    struct jfr_constant *constant = jfr_chunk_constant(names->chunk, event, SLOT_THREAD);
    if (constant && constant->meaning && event->class->slots[SLOT_THREAD]->class->slots[SLOT_TID])
        return constant->meaning;
    struct jfr_record record;
    jfr_chunk_follow(names->chunk, event, SLOT_THREAD, &record);
    struct profile_thread thread = {.tid = (int32_t)jfr_value(&record, SLOT_TID),
                                    .java_id = jfr_value(&record, SLOT_ID)};
    thread.os_name = jfr_names_text(names, &record, SLOT_NAME);
    thread.java_name = jfr_names_text(names, &record, SLOT_KEY);
    if (thread.java_name == thread.os_name && !thread.java_id)
        thread.java_name = 0;
    uint64_t key = hash_add(hash_word((uint64_t)jfr_value(event, SLOT_THREAD)), thread.tid);
    uint32_t id = idmap_get(&names->threads, key);
    if (id) // it may have been renamed since the last chunk
        *profile_thread(names->profile, id) = thread;
    else
        id = remember(names, &names->threads, key, profile_add_thread(names->profile, thread));
    if (constant && record.class->slots[SLOT_TID])
        constant->meaning = id;
    return id;
}

uint32_t jfr_names_labels(struct jfr_names *names, const struct jfr_record *event) {
    uint64_t key = (uint64_t)jfr_value(event, SLOT_LABELS);
    uint32_t labels = idmap_get(&names->labels, key);
    if (labels)
        return labels;
    struct jfr_record label;
    jfr_chunk_follow(names->chunk, event, SLOT_LABELS, &label);
    for (int count = 0; label.class && count < READ_LABEL_LIMIT; count++) {
        uint32_t name = jfr_names_text(names, &label, SLOT_KEY);
        labels = profile_set_label(names->profile, labels, name,
                                   jfr_names_text(names, &label, SLOT_VALUE));
        struct jfr_record child = label;
        jfr_chunk_follow(names->chunk, &child, SLOT_LABELS, &label);
    }
    return remember(names, &names->labels, key, labels);
}

static enum frame_kind kind_of_type(const struct jfr_names *names, const char *type) {
    static const char *const types[FRAME_KIND_COUNT] = {[FRAME_INTERPRETED] = "Interpreted",
                                                        [FRAME_C1] = "C1 compiled",
                                                        [FRAME_C2] = "JIT compiled",
                                                        [FRAME_INLINED] = "Inlined",
                                                        [FRAME_NATIVE] = "Native",
                                                        [FRAME_JVM] = "C++",
                                                        [FRAME_KERNEL] = "Kernel"};
    for (int kind = 0; kind < FRAME_KIND_COUNT; kind++) // the JDK's `Native` is a Java method
        if (types[kind] && strcmp(type, types[kind]) == 0)
            return kind == FRAME_NATIVE && names->origin == ORIGIN_JDK ? FRAME_JAVA
                                                                       : (enum frame_kind)kind;
    return FRAME_JAVA;
}

static uint32_t module_named(struct jfr_names *names, uint32_t name) {
    uint32_t module = idmap_get(&names->modules, name);
    if (module || !name)
        return module;
    AUTO_FREE char *text = strdup(profile_text(names->profile, name));
    return text ? remember(
                      names, &names->modules, name,
                      spelling_module(names->profile, text, text, "", (struct profile_module){0}))
                : 0;
}

// async-profiler gives its stubs and its reasons for a failed walk no library.
static enum frame_kind foreign_native_kind(const struct profile *profile,
                                           const struct profile_function *function) {
    const char *name = profile_text(profile, function->name);
    if (function->module)
        return profile_module(profile, function->module)->is_jvm ? FRAME_JVM : FRAME_NATIVE;
    return strncmp(name, "break_", 6) == 0 || strncmp(name, "unknown", 7) == 0 ||
                   strncmp(name, "not_walkable", 12) == 0 || strcmp(name, "no_Java_frame") == 0
               ? FRAME_MARKER
               : FRAME_STUB;
}

static uint32_t read_frame(struct jfr_names *names, const struct jfr_record *record) {
    struct profile *profile = names->profile;
    struct jfr_record method;
    struct jfr_record class;
    jfr_chunk_follow(names->chunk, record, SLOT_METHOD, &method);
    jfr_chunk_follow(names->chunk, &method, SLOT_TYPE, &class);
    if (!method.class)
        return spelling_plain_frame(profile, FRAME_MARKER, "[broken: unnamed method]");
    int64_t line = jfr_value(record, SLOT_LINE);
    int64_t offset = jfr_value(record, SLOT_BCI);
    struct profile_frame frame = {.line = (uint32_t)MAX(line, 0), .offset = (int32_t)offset};
    struct profile_function function = {.name = jfr_names_text(names, &method, SLOT_NAME)};
    uint32_t owner = jfr_names_text(names, &class, SLOT_NAME);
    frame.kind = kind_of_type(names, text_of(names, record, SLOT_TYPE, 0));
    if (frame.kind == FRAME_JVM) {
        function.is_mangled = true;
        frame.kind = FRAME_NATIVE;
    }
    uint32_t fact_id = idmap_get(&names->fact_ids, (uint64_t)jfr_value(record, SLOT_METHOD));
    if (fact_id) {
        const struct jfr_method_facts *facts = &names->facts.items[fact_id - 1];
        frame.kind = facts->kind == FRAME_NATIVE ? frame.kind : facts->kind;
        frame.file = facts->file;
        function.module = facts->module;
    }
    if (frame_kind_is_java(frame.kind)) {
        function.class_name = owner;
        function.modifiers = (uint16_t)jfr_value(&method, SLOT_MODIFIERS);
        if (jfr_value(&method, SLOT_DESCRIPTOR) != JFR_NO_DESCRIPTOR)
            function.signature = jfr_names_text(names, &method, SLOT_DESCRIPTOR);
    } else {
        function.module = function.module ? function.module : module_named(names, owner);
        if (names->origin != ORIGIN_STRADDLE && frame.kind == FRAME_NATIVE)
            frame.kind = foreign_native_kind(profile, &function);
        if (frame.kind == FRAME_JVM) // its type is C++ either way
            function.is_mangled = strstr(profile_text(profile, function.name), "::") != NULL;
        frame.offset = offset > 0 ? frame.offset : -1;
    }
    frame.function = profile_add_function(profile, function);
    return profile_add_frame(profile, frame);
}

static uint32_t frame_of(struct jfr_names *names, const struct jfr_record *record) {
    uint64_t place =
        idmap_pair((uint32_t)jfr_value(record, SLOT_LINE), (uint32_t)jfr_value(record, SLOT_BCI));
    uint64_t key = hash_add(hash_add(hash_word((uint64_t)jfr_value(record, SLOT_METHOD)), place),
                            (uint64_t)jfr_value(record, SLOT_TYPE));
    uint32_t id = idmap_get(&names->frames, key);
    return id ? id : remember(names, &names->frames, key, read_frame(names, record));
}

static uint32_t marked(struct jfr_names *names, const char *marker) {
    return profile_add_stack(names->profile, 0,
                             spelling_plain_frame(names->profile, FRAME_MARKER, marker));
}

static uint32_t read_stack(struct jfr_names *names, const struct jfr_record *event) {
    struct jfr_record trace;
    jfr_chunk_follow(names->chunk, event, SLOT_STACK, &trace);
    struct cursor cursor = jfr_chunk_at(names->chunk, (uint64_t)jfr_value(&trace, SLOT_FRAMES));
    uint64_t depth = jfr_read_number(&cursor);
    names->is_too_deep |= depth > READ_DEPTH_LIMIT;
    if (depth == 0 || depth > READ_DEPTH_LIMIT || !VEC_RESERVE(&names->path, depth))
        return marked(names, "[broken: no stack]");
    for (size_t i = 0; i < depth; i++) {
        struct jfr_record frame;
        jfr_read_record(&cursor, trace.class->slots[SLOT_FRAMES]->class, &frame);
        names->path.items[i] = frame_of(names, &frame);
    }
    // Ours have their markers among the frames.
    bool is_truncated = names->origin != ORIGIN_STRADDLE && jfr_value(&trace, SLOT_TRUNCATED);
    uint32_t stack = is_truncated ? marked(names, "[truncated]") : 0;
    while (depth-- > 0)
        stack = profile_add_stack(names->profile, stack, names->path.items[depth]);
    return stack;
}

static uint32_t detail_of(struct jfr_names *names, const struct jfr_record *event) {
    uint64_t key = (uint64_t)jfr_value(event, SLOT_CLASS);
    uint32_t frame = idmap_get(&names->details, key);
    if (frame)
        return frame;
    struct jfr_record class;
    jfr_chunk_follow(names->chunk, event, SLOT_CLASS, &class);
    if (!class.class)
        return 0;
    names->texts[1].size = 0;
    spelling_add_class(&names->texts[1], text_of(names, &class, SLOT_NAME, 0));
    return remember(
        names, &names->details, key,
        spelling_plain_frame(names->profile, FRAME_DETAIL, buffer_text(&names->texts[1])));
}

static bool has_frames(const struct jfr_record *event) {
    const struct jfr_class *trace = event->class->slots[SLOT_STACK]->class;
    const struct jfr_field *frames = trace->slots[SLOT_FRAMES];
    // No type is both a stack and a thread, so a constant's meaning is of one kind.
    return frames && frames->is_array && !frames->is_pooled && !trace->slots[SLOT_TID];
}

uint32_t jfr_names_stack(struct jfr_names *names, const struct jfr_record *event) {
    struct jfr_constant *constant = jfr_chunk_constant(names->chunk, event, SLOT_STACK);
    uint32_t stack;
    if (!constant || !has_frames(event))
        stack = marked(names, "[broken: no stack]");
    else if (!(stack = constant->meaning))
        stack = constant->meaning = read_stack(names, event);
    uint32_t detail = event->class->slots[SLOT_CLASS] ? detail_of(names, event) : 0;
    return detail ? profile_add_stack(names->profile, stack, detail) : stack;
}
