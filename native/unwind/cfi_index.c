// Signal context.
#include "native/unwind/cfi_index.h"

static enum eh_status search(const struct memory *memory, uintptr_t address, uintptr_t bias,
                             uintptr_t pc, struct eh_entry *entry) {
    struct cfi_index index;
    if (!address || !memory_read(memory, &index, address, sizeof index))
        return EH_NOT_COVERED;
    uintptr_t found = 0;
    for (size_t low = 0, high = index.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        struct cfi_index_row row;
        if (!memory_read(memory, &row, index.rows + middle * sizeof row, sizeof row))
            return EH_NOT_COVERED;
        if (row.start <= pc - bias) {
            found = row.entry;
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    index.source.bias = bias;
    return found ? eh_frame_entry_for(memory, &index.source, found, pc, entry) : EH_NOT_COVERED;
}

enum eh_status cfi_index_find(const struct memory *memory, const struct module *module,
                              uintptr_t pc, struct eh_entry *entry) {
    enum eh_status status = module->eh_frame_index
                                ? search(memory, module->eh_frame_index, module->bias, pc, entry)
                                : eh_frame_find(memory, module->eh_frame_hdr, pc, entry);
    if (status != EH_FOUND &&
        search(memory, module->debug_frame_index, module->bias, pc, entry) == EH_FOUND)
        return EH_FOUND;
    return status;
}
