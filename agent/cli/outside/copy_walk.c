#include "agent/cli/outside/copy_walk.h"

#include <string.h>

#include "native/unwind/cfi_index.h"
#include "native/unwind/no_data.h"
#include "native/unwind/x86_64/lost_fp.h"

enum {
    LARGEST_FRAME = 64 << 20,
    RED_ZONE = 128,
    WALK_GOES_ON = GAP_COUNT,
    WALK_IS_WHOLE,
};

struct reader {
    struct memory memory;
    const struct images *images;
    const struct process *process;
    const struct stack_copy *copy;
    const struct module *module; // of the frame
    bool has_read_above;         // the copy
    bool has_read_below;
};

static bool is_in_index(uintptr_t index, uintptr_t address) {
    return index && address - index < ((const struct cfi_index *)index)->size;
}

static bool read_file(const struct reader *reader, const struct module *module, void *to,
                      uintptr_t from, size_t size) {
    const struct elf_file *file = module ? &reader->images->items[module->image]->file : NULL;
    return file && file->data && memory_read(&file->memory, to, from - module->bias, size);
}

// Indexes are in our own memory, and the rest is at the other process's addresses.
static bool read_memory(const struct memory *self, void *to, uintptr_t from, size_t size) {
    struct reader *reader = (struct reader *)self;
    const struct stack_copy *copy = reader->copy;
    uintptr_t offset = from - copy->address;
    if (offset < copy->size && size <= copy->size - offset) {
        memcpy(to, (const char *)copy->bytes + offset, size);
        return true;
    }
    if (is_in_index(reader->module->eh_frame_index, from) ||
        is_in_index(reader->module->debug_frame_index, from))
        return guard_copy(to, from, size);
    if (read_file(reader, reader->module, to, from, size) ||
        read_file(reader, process_module_at(reader->process, from), to, from, size))
        return true;
    reader->has_read_above |= offset < LARGEST_FRAME;
    reader->has_read_below |= -offset <= RED_ZONE;
    return false;
}

// In an epilogue, unwind data still has registers where they have been popped from. That is below
// the copy, but the registers themselves are right again.
static void keep_popped(struct registers *caller, const struct registers *frame) {
    for (unsigned number = 0; number < REGISTER_COUNT; number++)
        if (REGISTERS_CALLEE_SAVED & REGISTER_BIT(number) & frame->known & ~caller->known)
            registers_set(caller, number, frame->value[number]);
}

// Returns a gap, WALK_GOES_ON or WALK_IS_WHOLE.
static int step(struct copy_walker *walker, struct reader *reader, struct registers *registers) {
    struct registers frame = *registers;
    uintptr_t site = registers_site(registers);
    const struct module *module = reader->module = process_module_at(reader->process, site);
    if (!module)
        return GAP_UNKNOWN_CODE;
    reader->has_read_below = false;
    enum unwind_status status = unwind_step(&walker->cache, module, &reader->memory, registers);
    // A signal handler returns to the very start of a routine that never called it.
    bool is_signal_frame = status == UNWIND_STEPPED && registers->interrupted;
    walker->frames[walker->count++] = raw_frame_of_native(
        module->image, (is_signal_frame ? registers_pc(&frame) : site) - module->bias);
    switch (status) {
    case UNWIND_STEPPED:
        if (frame.interrupted && reader->has_read_below)
            keep_popped(registers, &frame);
        reader->has_read_above = false;
        return WALK_GOES_ON;
    case UNWIND_FIRST_FRAME:
        return WALK_IS_WHOLE;
    case UNWIND_NO_DATA:
        return no_data_step(module, &reader->memory, registers) ? WALK_GOES_ON : GAP_NO_UNWIND_DATA;
    case UNWIND_BAD_DATA:
        return GAP_BAD_UNWIND_DATA;
    case UNWIND_LOST_REGISTER:
        return lost_fp_step(&walker->cache, module, &reader->memory, registers) ? WALK_GOES_ON
                                                                                : GAP_LOST_REGISTER;
    default:
        return GAP_BAD_STACK;
    }
}

static void keep_both_ends(struct copy_walker *walker) {
    if (walker->count <= walker->depth)
        return;
    size_t root_part = walker->depth / 2;
    uint64_t *marker = walker->frames + walker->depth - root_part;
    memmove(marker + 1, walker->frames + walker->count - root_part, root_part * sizeof *marker);
    *marker = raw_frame_of_gap(GAP_TRUNCATED);
    walker->count = walker->depth + 1;
}

uint32_t copy_walk(struct copy_walker *walker, const struct process *process,
                   const struct stack_copy *copy) {
    struct reader reader = {{read_memory}, &walker->processes->images, process, copy};
    struct registers registers = copy->registers;
    int outcome = WALK_GOES_ON;
    for (walker->count = 0; outcome == WALK_GOES_ON;)
        outcome = walker->count < COPY_WALK_STEP_LIMIT ? step(walker, &reader, &registers)
                                                       : GAP_BAD_STACK;
    walker->was_cut =
        reader.has_read_above && (outcome == GAP_BAD_STACK || outcome == GAP_LOST_REGISTER);
    if (outcome != WALK_IS_WHOLE)
        walker->frames[walker->count++] =
            raw_frame_of_gap(walker->was_cut ? GAP_TRUNCATED : (enum gap)outcome);
    keep_both_ends(walker);
    return stack_table_add(store_stacks(walker->processes->store), 0, walker->frames,
                           walker->count);
}
