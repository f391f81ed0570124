// The readers of unwind data, and the steps through code that has none. The input is an ELF file.
#include <string.h>

#include "native/base/hash.h"
#include "native/unwind/cfi_index.h"
#include "native/unwind/no_data.h"
#include "native/unwind/unwind.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define STACK (UINT64_C(1) << 60)

enum {
    STACK_SIZE = 4096,
    WALKS = 12,
    STEPS = 3,
};

// The file as if loaded at 0, its indexes where they are, and a stack full of return addresses.
struct process {
    struct memory memory;
    struct elf_file file;
    struct module module;
};

static bool lies_in(uintptr_t from, size_t size, uintptr_t start, size_t length) {
    return from - start <= length && size <= length - (from - start);
}

static bool read_process(const struct memory *self, void *to, uintptr_t from, size_t size) {
    const struct process *process = (const struct process *)self;
    const struct module *module = &process->module;
    const uintptr_t indexes[] = {module->eh_frame_index, module->debug_frame_index};
    for (size_t i = 0; i < ARRAY_LEN(indexes); i++)
        if (indexes[i] && lies_in(from, size, indexes[i], ((struct cfi_index *)indexes[i])->size))
            return memcpy(to, (const void *)from, size);
    if (!lies_in(from, size, STACK, STACK_SIZE))
        return memory_read(&process->file.memory, to, from, size);
    for (size_t at = 0; at < size; at += sizeof(uintptr_t)) {
        uintptr_t word = module->start + hash_word(from + at) % (module->end - module->start);
        memcpy((char *)to + at, &word, MIN(size - at, sizeof word));
    }
    return true;
}

static void walk(const struct process *process, uint64_t seed) {
    static struct unwind_cache cache;
    const struct module *module = &process->module;
    struct registers registers = {.interrupted = seed & 1};
    for (unsigned number = 0; number < REGISTER_PC; number++)
        registers_set(&registers, number, STACK + (number == REGISTER_SP ? 512 : 1024));
    registers_set(&registers, REGISTER_PC,
                  module->start + (seed >> 1) % (module->end - module->start));
    for (int step = 0; step < STEPS; step++) {
        struct registers before = registers;
        enum unwind_status status = unwind_step(&cache, module, &process->memory, &registers);
        if (status != UNWIND_STEPPED && !no_data_step(module, &process->memory, &registers))
            return;
        // Only a signal frame may lead down the stack, or a walk might not end.
        if (!registers.interrupted &&
            registers_sp(&registers) < registers_sp(&before) + !before.interrupted)
            abort();
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static uint32_t image; // a new one for each input, because rules are cached by it
    guard_is_direct = true;
    struct process process = {.memory = {read_process}};
    struct module *module = &process.module;
    if (!elf_file_borrow(&process.file, data, size))
        return 0;
    Elf64_Phdr segment;
    for (size_t i = 0; elf_file_segment(&process.file, i, &segment); i++) {
        if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X)) {
            module->start = segment.p_vaddr;
            module->end = segment.p_vaddr + segment.p_memsz;
        } else if (segment.p_type == PT_GNU_EH_FRAME) {
            module->eh_frame_hdr = segment.p_vaddr;
        }
    }
    if (module->end <= module->start || process.file.header.e_phnum > 64)
        return 0;
    module->image = ++image;
    if (!eh_frame_has_table(&process.memory, module->eh_frame_hdr))
        module->eh_frame_index = cfi_index_of_eh_frame(&process.file, module);
    module->debug_frame_index = cfi_index_of_debug_frame(&process.file, module);
    for (uint64_t i = 0; i < WALKS; i++)
        walk(&process, hash_add(process.file.header.e_entry, i));
    cfi_index_destroy(module->eh_frame_index);
    cfi_index_destroy(module->debug_frame_index);
    return 0;
}
