#include "agent/profile/import.h"

#include "agent/profile/label.h"

void import_deinit(struct import *import) {
    VEC_DEINIT(&import->modules);
    VEC_DEINIT(&import->functions);
    VEC_DEINIT(&import->frames);
    VEC_DEINIT(&import->stacks);
    VEC_DEINIT(&import->path);
}

static uint32_t known(const import_ids *ids, uint32_t id) {
    return id < ids->capacity ? ids->items[id] : 0;
}

static uint32_t remember(import_ids *ids, uint32_t id, uint32_t copy) {
    if (VEC_RESERVE(ids, (size_t)id + 1)) // on failure it is merely copied again
        ids->items[id] = copy;
    return copy;
}

uint32_t import_text(struct import *import, uint32_t id) {
    return profile_add_text(import->to, profile_text(import->from, id));
}

static uint32_t import_module(struct import *import, uint32_t id) {
    if (!id || known(&import->modules, id))
        return known(&import->modules, id);
    struct profile_module module = *profile_module(import->from, id);
    module.name = import_text(import, module.name);
    module.build_id = import->normalizes ? 0 : import_text(import, module.build_id);
    module.path = import->drops_places ? module.name : import_text(import, module.path);
    if (import->drops_places)
        module.start = module.end = module.start_offset = 0;
    return remember(&import->modules, id, profile_add_module(import->to, module));
}

static uint32_t import_class(struct import *import, uint32_t id) {
    if (!import->normalizes)
        return import_text(import, id);
    AUTO_BUFFER struct buffer name = {0};
    label_add_class(&name, profile_text(import->from, id),
                    &(struct label_style){.normalized = true});
    return profile_add_text(import->to, buffer_text(&name));
}

static uint32_t import_function(struct import *import, uint32_t id, enum frame_kind kind) {
    if (known(&import->functions, id))
        return known(&import->functions, id);
    struct profile_function function = *profile_function(import->from, id);
    // That of an allocated object or of a lock stands as a function's name.
    function.name = kind == FRAME_DETAIL ? import_class(import, function.name)
                                         : import_text(import, function.name);
    function.class_name = import_class(import, function.class_name);
    function.signature = import_text(import, function.signature);
    function.module = import_module(import, function.module);
    return remember(&import->functions, id, profile_add_function(import->to, function));
}

uint32_t import_frame(struct import *import, uint32_t id) {
    if (!id || known(&import->frames, id))
        return known(&import->frames, id);
    struct profile_frame frame = *profile_frame(import->from, id);
    frame.function = import_function(import, frame.function, frame.kind);
    frame.file = import_text(import, frame.file);
    return remember(&import->frames, id, profile_add_frame(import->to, frame));
}

uint32_t import_stack(struct import *import, uint32_t id) {
    // Down to the first part that has been copied, and then up again.
    import->path.count = 0;
    for (; id && !known(&import->stacks, id); id = profile_stack(import->from, id)->parent)
        if (!VEC_PUSH(&import->path, id))
            return 0;
    uint32_t stack = known(&import->stacks, id);
    while (import->path.count > 0) {
        id = import->path.items[--import->path.count];
        uint32_t frame = import_frame(import, profile_stack(import->from, id)->frame);
        if (!(stack = remember(&import->stacks, id, profile_add_stack(import->to, stack, frame))))
            return 0;
    }
    return stack;
}

uint32_t import_event(struct import *import, uint32_t id) {
    if (!id)
        return 0;
    struct profile_event event = *profile_event(import->from, id);
    event.name = import_text(import, event.name);
    event.engine = import_text(import, event.engine);
    return profile_add_event(import->to, event);
}

uint32_t import_labels(struct import *import, uint32_t id, uint32_t onto) {
    for (; id; id = profile_label(import->from, id)->parent) {
        const struct profile_label *label = profile_label(import->from, id);
        uint32_t key = import_text(import, label->key);
        onto = profile_set_label(import->to, onto, key, import_text(import, label->value));
    }
    return onto;
}
