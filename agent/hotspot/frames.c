// Signal context.
#include "agent/hotspot/frames.h"

#include "agent/hotspot/nmethod.h"
#include "native/base/hash.h"

const struct method_view *frames_view_method(struct walker *walker, uintptr_t method) {
    struct method_view *view = &walker->recent[hash_word(method) % ARRAY_LEN(walker->recent)];
    if ((method && view->method == method) ||
        method_table_intern(walker->vm->methods, walker->layout, method, view))
        return view;
    view->method = 0;
    return NULL;
}

void frames_add(struct walker *walker, uint32_t method, int32_t bci, enum java_tier tier) {
    walker->frames[walker->frame_count++] = (struct java_frame){method, bci, tier};
}

bool frames_add_compiled(struct walker *walker, const struct blob *blob, uint32_t scope) {
    const struct layout *layout = walker->layout;
    uintptr_t outermost = guard_word(blob->address + layout->nmethod_method);
    uint32_t level = guard_small(blob->address + layout->nmethod_level, 1);
    enum java_tier tier = level >= 1 && level <= 3 ? TIER_C1 : TIER_C2;
    size_t first = walker->frame_count;
    while (walker->frame_count < ARRAY_LEN(walker->frames)) {
        struct scope read =
            scope ? nmethod_read_scope(layout, blob, scope) : (struct scope){outermost, -1, 0};
        const struct method_view *view = frames_view_method(walker, read.method);
        if (!view || read.bci >= (int32_t)MAX(view->code_size, 1U) ||
            (!read.caller && read.method != outermost))
            break;
        // An entry in the debug data before the first bytecode is the method's first line.
        frames_add(walker, view->id, scope && view->code_size ? MAX(read.bci, 0) : -1,
                   read.caller ? TIER_INLINED : tier);
        if (!read.caller)
            return true;
        scope = read.caller;
    }
    walker->frame_count = first;
    return false;
}

void frames_add_stub(struct walker *walker, const struct blob *blob, uintptr_t pc) {
    const struct named_stub *stub = hotspot_find_stub(walker->vm, pc);
    frames_add(walker,
               stub ? stub->name : method_table_intern_stub(walker->vm->methods, blob->name), -1,
               TIER_STUB);
}
