#include "agent/hotspot/layout.h"

#include <string.h>

enum {
    NEWEST_JAVA = 25
};

static const struct {
    size_t member;
    bool required;
    const char *names[2];
} rows[] = {
#define X(member, required, ...) {offsetof(struct layout, member), required, {__VA_ARGS__}},
    LAYOUT_VALUES(X)
#undef X
};

// Of each set of alternatives, one must be whole.
static const char *missing_alternative(const struct layout *layout) {
    if (!layout_has(layout->code_heap) && !layout_has(layout->code_heaps))
        return "the code heaps";
    if (!layout_has(layout->blob_code_offset) && !layout_has(layout->blob_code_begin))
        return "the start of a blob's code";
    if (layout_has(layout->blob_kind) && !layout_has(layout->blob_kind_nmethod))
        return "the kinds of blob";
    if (!layout_has(layout->nmethod_deopt_offset) && !layout_has(layout->nmethod_deopt_begin))
        return "the deoptimization handler";
    if (!layout_has(layout->nmethod_scopes_offset) && !layout_has(layout->nmethod_scopes_begin))
        return "the scope data";
    if (layout_has(layout->nmethod_immutable_data)
            ? !layout_has(layout->blob_mutable_data) || !layout_has(layout->blob_relocation_size)
            : !layout_has(layout->nmethod_metadata_offset))
        return "the metadata of compiled methods";
    return NULL;
}

bool layout_init(struct layout *layout, const struct vm_structs *structs, int java_version,
                 struct error *error) {
    if (java_version > NEWEST_JAVA)
        return error_set(error, "Java %d is newer than %d", java_version, NEWEST_JAVA);
    *layout = (struct layout){
        .frame_complete_size = java_version >= 23 ? 2 : 4,
        .interpreter_bcp_slot = java_version <= 8 ? -7 : -8,
        .stream_bias = java_version >= 20,
        .has_continuations = java_version >= 21,
    };
    for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
        intptr_t *value = (intptr_t *)((char *)layout + rows[i].member);
        const char *const *names = rows[i].names;
        if (vm_structs_find(structs, names[0], value) ||
            (names[1] && vm_structs_find(structs, names[1], value)))
            continue;
        if (rows[i].required)
            return error_set(error, "it does not describe %s", names[0]);
        *value = LAYOUT_ABSENT;
    }
    const char *missing = missing_alternative(layout);
    return !missing || error_set(error, "it does not describe %s", missing);
}

bool *layout_find_flag(const struct layout *layout, const char *name, bool *is_default) {
    enum {
        ORIGIN_MASK = 15
    };
    const char *flag = *(const char **)layout->flags;
    for (size_t left = *(const size_t *)layout->flag_count; left > 0;
         left--, flag += layout->flag_size) {
        const char *found = *(const char *const *)(flag + layout->flag_name);
        if (found && strcmp(found, name) == 0) {
            *is_default = (*(const int *)(flag + layout->flag_origin) & ORIGIN_MASK) == 0;
            return *(bool *const *)(flag + layout->flag_address);
        }
    }
    return NULL;
}
