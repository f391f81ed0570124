// Signal context.
#include "agent/hotspot/nmethod.h"

#include "agent/hotspot/stream.h"

static uintptr_t field(const struct blob *blob, intptr_t offset) {
    return (uintptr_t)guard_int(blob->address + offset);
}

// What the offsets of the pc and scope tables count from.
static uintptr_t data_base(const struct layout *layout, const struct blob *blob) {
    return layout_has(layout->nmethod_immutable_data)
               ? guard_word(blob->address + layout->nmethod_immutable_data)
               : blob->address;
}

// A place that some versions keep as an address, and others as an offset from `base`.
static uintptr_t place(const struct blob *blob, intptr_t address_field, intptr_t offset_field,
                       uintptr_t base) {
    if (layout_has(address_field))
        return guard_word(blob->address + address_field);
    return layout_has(offset_field) ? base + field(blob, offset_field) : 0;
}

struct scope_lookup nmethod_find_scope(const struct layout *layout, const struct blob *blob,
                                       uintptr_t pc) {
    uintptr_t start = field(blob, layout->nmethod_pcs_offset);
    uintptr_t end = field(blob, layout->nmethod_pcs_end_offset);
    uintptr_t table = data_base(layout, blob) + start;
    size_t size = (size_t)layout->pc_desc_size;
    int32_t wanted = (int32_t)(pc - blob->code);
    uintptr_t found = 0;
    for (size_t low = 0, high = end > start ? (end - start) / size : 0; low < high;) {
        size_t middle = (low + high) / 2;
        if (guard_int(table + middle * size + layout->pc_desc_pc) >= wanted) {
            found = table + middle * size;
            high = middle;
        } else {
            low = middle + 1;
        }
    }
    if (!found)
        return (struct scope_lookup){0};
    return (struct scope_lookup){(uint32_t)guard_int(found + layout->pc_desc_scope),
                                 guard_int(found + layout->pc_desc_pc) == wanted};
}

struct scope nmethod_read_scope(const struct layout *layout, const struct blob *blob,
                                uint32_t scope) {
    uintptr_t scopes = place(blob, layout->nmethod_scopes_begin, layout->nmethod_scopes_offset,
                             data_base(layout, blob));
    uintptr_t metadata = layout_has(layout->blob_mutable_data)
                             ? guard_word(blob->address + layout->blob_mutable_data) +
                                   field(blob, layout->blob_relocation_size)
                             : blob->address + field(blob, layout->nmethod_metadata_offset);
    struct stream stream = {scopes + scope, layout->stream_bias};
    struct scope result = {.caller = stream_unsigned(&stream)};
    uint32_t index = stream_unsigned(&stream);
    result.method = index ? guard_word(metadata + (index - 1) * sizeof(uintptr_t)) : 0;
    result.bci = (int32_t)(stream_unsigned(&stream) - 1);
    return result;
}

uintptr_t nmethod_original_pc(const struct layout *layout, const struct blob *blob, uintptr_t pc,
                              uintptr_t sp) {
    bool is_deoptimized = pc == place(blob, layout->nmethod_deopt_begin,
                                      layout->nmethod_deopt_offset, blob->address) ||
                          pc == place(blob, layout->nmethod_deopt_mh_begin,
                                      layout->nmethod_deopt_mh_offset, blob->address);
    return is_deoptimized ? guard_word(sp + field(blob, layout->nmethod_original_pc)) : pc;
}

bool nmethod_is_in_stubs(const struct layout *layout, const struct blob *blob, uintptr_t pc) {
    return pc >= blob->address + field(blob, layout->nmethod_stub_offset);
}
